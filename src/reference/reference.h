// The definition of each operator, as plain loops on one thread. It accepts every type, stride and
// alignment, and so also serves whatever the tuned kernels decline. It is not meant to be fast, and
// it allocates its own accumulators instead of taking a workspace.
#pragma once

namespace poolkit::reference {

/// Each operator's file specialises this.
template <class Problem>
void run(const Problem& problem, const typename Problem::Data& data);

}  // namespace poolkit::reference
