// Tests a rule by breaking it in a call that is otherwise legal.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <initializer_list>
#include <limits>
#include <string_view>

#include "support/harness.h"

namespace poolkit::test {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr ErrorCode kType = ErrorCode::kInvalidType;

/// While it lives, the process can map only 64 MiB more than it had.
class MemoryCap {
 public:
  MemoryCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &original_);
    const rlimit cap{pages * sysconf(_SC_PAGESIZE) + (64 << 20), original_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &original_); }

 private:
  rlimit original_{};
};

template <class Call>
struct Breach {
  void (*apply)(Call&);
  std::string_view message;
  ErrorCode code = ErrorCode::kInvalidValue;
};

/// The `apply` of a breach that is one statement about `call`.
#define BREACH(...) [](auto& call) { __VA_ARGS__; }

/// A default Call is legal, and its run() writes its `result`. After each breach it must be refused
/// with that message, without writing and without allocating much.
template <class Call>
void expect_refusals(std::initializer_list<Breach<Call>> breaches) {
  const Call legal;
  legal.run();
  EXPECT_FALSE(legal.result.is_untouched());
  for (const Breach<Call>& breach : breaches) {
    Call call;
    breach.apply(call);
    const MemoryCap cap;
    EXPECT_TRUE(refuses([&] { call.run(); }, {breach.message}, breach.code)) << breach.message;
    EXPECT_TRUE(call.result.is_untouched()) << breach.message;
  }
}

/// Gives a view another shape, dense, whatever memory lies behind it.
template <class View>
void reshape(View& view, const Dims& shape) {
  view.desc = TensorDesc::planar(view.desc.dtype, shape);
}

}  // namespace poolkit::test
