// ONNX's own pooling operators, as calls of poolkit's.
#pragma once

#include <span>

#include "attributes.h"
#include "call.h"
#include "settings.h"

namespace poolkit::onnx {

struct StandardOperator {
  const char* name;
  /// The revisions that are known here, in every element type they allow. A later one may mean
  /// something else, and stays with the runtime.
  int first_opset;
  int last_opset;
  /// Throws Error if poolkit does not accept the attributes.
  Operation (*bind)(const Attributes& attributes, int opset);
  /// The option that asks for it, if one must. Taking a window's node splits a run of convolutions
  /// that the runtime would keep in its blocked layout.
  bool Settings::*option = nullptr;
};

std::span<const StandardOperator> standard_operators();

}  // namespace poolkit::onnx
