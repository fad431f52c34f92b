// Max pooling and its gradients as kernels receive them: validated, and always three-dimensional.
//
// A gradient cell is the sum, from zero and in the wide type, of the windows that chose it, taken
// in the scan order of the output.
#pragma once

#include "core/strides.h"
#include "geometry/window.h"

namespace poolkit {

struct MaxPoolProblem {
  DType dtype;
  Windows windows;
  IndexKind index_kind;
  DType index_dtype;
  Strides x, out, indices;

  struct Data {
    const void* x;
    void* out;
    void* indices;
  };
};

/// The gradient from saved indices, which are kPlane or kWindow.
struct MaxPoolBackwardProblem {
  DType dtype;
  Windows windows;
  IndexKind index_kind;
  DType index_dtype;
  Strides grad_output, indices, grad_input;

  struct Data {
    const void* grad_output;
    const void* indices;
    void* grad_input;
  };
};

/// The gradient from the forward input.
struct MaxPoolGradProblem {
  DType dtype;
  Windows windows;
  Strides x, grad_output, grad_input;

  struct Data {
    const void* x;
    const void* grad_output;
    void* grad_input;
  };
};

}  // namespace poolkit
