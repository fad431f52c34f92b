// Turns a refusal into a Status. It must happen inside the library: an exception cannot safely
// unwind through a caller's code that was compiled without them.
#pragma once

#include <new>

#include "poolkit/error.h"

namespace poolkit {

template <class Body>
Status status_of(const Body& body) {
  try {
    try {
      body();
      return {};
    } catch (const Error& error) {
      return {error.code(), error.what()};
    }
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kOutOfMemory, "out of memory"};  // Short enough to need no allocation.
  }
}

/// Every init(): replaces `object` with one made from the arguments, unless they are refused.
template <class T, class... Arguments>
Status try_assign(T& object, const Arguments&... arguments) {
  return status_of([&] { object = T(arguments...); });
}

}  // namespace poolkit
