// Seeded inputs.
#pragma once

#include "poolkit/tensor.h"
#include "workloads.h"

namespace poolkit::bench {

/// A dense tensor of standard normal values.
Tensor normal_tensor(const TensorDesc& desc);

/// [K, 5] float32 boxes, drawn as the workloads file describes.
Tensor random_boxes(const RegionWorkload& workload);

}  // namespace poolkit::bench
