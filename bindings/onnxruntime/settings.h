// The provider's options. docs/onnxruntime.md describes them.
#pragma once

#include "api.h"

namespace poolkit::onnx {

struct Settings {
  /// Reads the entries under which the runtime files a provider's options. Throws on a bad one.
  explicit Settings(const Ort::ConstSessionOptions& options);

  bool max_pool;
  bool avg_pool;
  int max_threads;
};

}  // namespace poolkit::onnx
