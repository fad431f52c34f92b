// What other files need of the device, its contexts and its streams.
#pragma once

#include "status.h"

namespace poolkit::acl {

/// Refuses a stream that is neither null nor alive. Work is never queued, so a stream has no state.
void check_stream(Statuses statuses, aclrtStream stream);

}  // namespace poolkit::acl
