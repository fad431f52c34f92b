// What the two frames of the gradient, gather_bands.h and scatter_bands.h, work on.
#pragma once

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit::cpu::POOLKIT_TARGET {

struct GradientTensors {
  const Windows& windows;
  DType dtype;
  const Strides& grad_output;
  const Strides& grad_input;
};

}  // namespace poolkit::cpu::POOLKIT_TARGET
