// The one exception type of the library. A call that refuses its input has written nothing.
#pragma once

#include <stdexcept>
#include <string>

#include "poolkit/export.h"

namespace poolkit {

enum class ErrorCode {
  kInvalidValue,  ///< A shape, attribute, pointer, box or index breaks a rule.
  kInvalidType,   ///< An element type or a device is not accepted.
  kOutOfMemory,   ///< An allocation failed.
  kDevice,        ///< CUDA is not built in, or a launch failed.
};

/// what() names the operator, the argument, its value and the rule.
class POOLKIT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace poolkit
