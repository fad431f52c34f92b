#include "status.h"

#include <cstdio>
#include <cstring>
#include <new>

#include "poolkit/error.h"

namespace poolkit::acl {
namespace {

// An array, so that it works when memory has run out and from the destructors of a program's
// globals.
thread_local char recent_message[1024];

aclError record(const char* function, aclError status, const char* reason) {
  std::snprintf(recent_message, sizeof recent_message, "%s: %s", function, reason);
  return status;
}

// The library's messages open with its own name for the operator, which the caller does not know.
const char* without_operator_name(const char* message) {
  const char* const word_end = message + std::strcspn(message, " :");
  return std::strncmp(word_end, ": ", 2) == 0 ? word_end + 2 : message;
}

}  // namespace

aclError report_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return record(function, refusal.status, refusal.what());
  } catch (const Error& error) {
    const bool no_memory = error.code() == ErrorCode::kOutOfMemory;
    return record(function, no_memory ? aclError{ACL_ERROR_RT_MEMORY_ALLOCATION} : kAclnn.invalid,
                  without_operator_name(error.what()));
  } catch (const std::bad_alloc&) {
    return record(function, ACL_ERROR_RT_MEMORY_ALLOCATION, "out of memory");
  } catch (const std::exception& error) {
    return record(function, kAclnn.invalid, error.what());
  }
}

}  // namespace poolkit::acl

const char* aclGetRecentErrMsg() { return poolkit::acl::recent_message; }
