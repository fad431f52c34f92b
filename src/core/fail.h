// Throws Error with a message joined from anything that can be streamed.
#pragma once

#include <sstream>

#include "poolkit/error.h"

namespace poolkit {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  std::ostringstream message;
  message.precision(9);  // Tells any two float32 values apart.
  (message << ... << parts);
  throw Error(code, message.str());
}

}  // namespace poolkit
