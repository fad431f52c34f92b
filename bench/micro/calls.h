// Each operator as a call that is ready to repeat: planned, with its inputs and outputs allocated.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "poolkit/plan.h"
#include "workloads.h"

namespace poolkit::bench {

/// How the features and their gradient lie in memory. Pooled regions are always planar.
struct Storage {
  DType dtype = DType::kFloat32;
  bool channels_last = false;

  TensorDesc of(const Dims& shape) const {
    return channels_last ? TensorDesc::channels_last(dtype, shape)
                         : TensorDesc::planar(dtype, shape);
  }
};

/// Owns the tensors of one benchmark. Their addresses stay valid as long as it lives.
class Memory {
 public:
  void* keep(Tensor tensor) { return tensors_.emplace_back(std::move(tensor)).data(); }

 private:
  std::vector<Tensor> tensors_;
};

struct Call {
  Plan plan;
  std::function<void(const RunContext&)> run;
};

Call roi_align_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call roi_align_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call pyramid_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call pyramid_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call roi_pool_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call roi_pool_indices_call(const RegionWorkload& workload, Storage storage, Memory& memory);
Call roi_pool_backward_call(const RegionWorkload& workload, Storage storage, Memory& memory);

// These two take the kind of indices from the workload's options.
Call max_pool_call(const WindowWorkload& workload, Storage storage, Memory& memory);
Call max_pool_backward_call(const WindowWorkload& workload, Storage storage, Memory& memory);
Call max_pool3d_grad_call(const WindowWorkload& workload, Storage storage, Memory& memory);

}  // namespace poolkit::bench
