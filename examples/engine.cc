// poolkit inside an inference engine: no exceptions, its own threads, and one operator.
#include <poolkit/roi_align.h>

#include <cmath>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

using poolkit::DType;
using poolkit::Executor;
using poolkit::Status;
using poolkit::TensorDesc;

// An engine would hand the slots to its thread pool.
void launch(void* /*context*/, int count, Executor::Work work, void* argument) {
  std::vector<std::jthread> threads(count);
  for (int slot = 0; slot < count; ++slot) threads[slot] = std::jthread(work, argument, slot);
}

class RoiAlignLayer {
 public:
  Status reshape(const TensorDesc& x, const TensorDesc& boxes, int64_t bins) {
    Status status = plan_.init(x, boxes, {.output_size = {bins, bins}});
    return status.ok() ? workspace_.init(plan_, {.slots = 4, .launch = launch}) : status;
  }

  Status forward(const float* x, const float* boxes, float* out) const {
    return plan_.try_execute({x, boxes, out}, workspace_);
  }

 private:
  poolkit::RoiAlignPlan plan_;
  poolkit::Workspace workspace_;
};

void report(const Status& status) { std::puts(status.ok() ? "ok" : status.message().c_str()); }

}  // namespace

int main() {
  const TensorDesc x = TensorDesc::planar(DType::kFloat32, {1, 1, 2, 2});
  const TensorDesc boxes = TensorDesc::planar(DType::kFloat32, {1, 5});
  const float image[] = {1, 2, 3, 4};
  const float box[] = {0, 0, 0, 1, 1};
  const float bad_box[] = {0, 0, 0, NAN, 1};
  float mean = 0;

  RoiAlignLayer layer;
  report(layer.reshape(x, boxes, 0));
  report(layer.reshape(x, boxes, 1));
  report(layer.forward(image, bad_box, &mean));
  report(layer.forward(image, box, &mean));
  std::printf("%g\n", mean);
}
