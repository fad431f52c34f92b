// How a call refuses its input, having written nothing: it throws Error, or returns a Status.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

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

/// What init() and try_execute() return in place of throwing, for programs without exceptions.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const noexcept { return !code_; }
  /// Empty if ok().
  std::optional<ErrorCode> code() const noexcept { return code_; }
  /// What Error::what() would have been.
  const std::string& message() const noexcept { return message_; }

 private:
  std::optional<ErrorCode> code_;
  std::string message_;
};

}  // namespace poolkit
