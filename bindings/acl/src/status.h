// The boundary with C: inside it a refusal is an exception, outside a status and a message.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "aclnn/acl_meta.h"

namespace poolkit::acl {

/// The runtime and the operators give different statuses for the same fault.
struct Statuses {
  aclError null;
  aclError invalid;
};
inline constexpr Statuses kRuntime{ACL_ERROR_INVALID_PARAM, ACL_ERROR_INVALID_PARAM};
inline constexpr Statuses kAclnn{ACLNN_ERR_PARAM_NULLPTR, ACLNN_ERR_PARAM_INVALID};

struct Refusal : std::runtime_error {
  Refusal(aclError code, const std::string& message) : std::runtime_error(message), status(code) {}

  aclError status;
};

template <class... Parts>
[[noreturn]] void refuse(aclError status, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Refusal(status, message.str());
}

template <class T>
T* non_null(Statuses statuses, const char* name, T* pointer) {
  if (pointer == nullptr) refuse(statuses.null, name, " is null, but must not be");
  return pointer;
}

/// Makes the exception being handled this thread's message, and returns its status.
aclError report_exception(const char* function) noexcept;

/// The whole of every exported function runs inside this.
template <class Body>
aclError guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return ACL_SUCCESS;
  } catch (...) {
    return report_exception(function);
  }
}

}  // namespace poolkit::acl
