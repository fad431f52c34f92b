// Adaptive max pooling as kernels receive it. Its gradient is a ScatterProblem.
#pragma once

#include "core/strides.h"
#include "geometry/spans.h"

namespace poolkit {

struct AdaptiveMaxPoolProblem {
  DType dtype;
  Spans spans;
  bool has_indices;
  DType index_dtype;
  Strides x, out, indices;

  struct Data {
    const void* x;
    void* out;
    void* indices;
  };
};

}  // namespace poolkit
