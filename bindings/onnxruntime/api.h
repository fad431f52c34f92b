// ONNX Runtime's API as a plug-in sees it: a table of C functions that the runtime hands over when
// it loads the library. Nothing is linked, and no exception may cross back.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <exception>
#include <string>

#include "poolkit/error.h"

namespace poolkit::onnx {

inline constexpr const char* kProviderName = "PoolkitExecutionProvider";

[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(ErrorCode::kInvalidValue, message);
}

/// Runs the body of a callback, and returns what it throws as the runtime's status.
template <class Body>
OrtStatus* status_of(const Body& body) noexcept {
  const auto create = Ort::GetApi().CreateStatus;
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    // Never ORT_EP_FAIL, which Python answers by running the model again without this provider.
    const bool out_of_memory = error.code() == ErrorCode::kOutOfMemory;
    return create(out_of_memory ? ORT_FAIL : ORT_INVALID_ARGUMENT, error.what());
  } catch (const Ort::Exception& error) {
    return create(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return create(ORT_FAIL, error.what());
  }
}

}  // namespace poolkit::onnx
