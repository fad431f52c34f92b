#include "poolkit/roi_align.h"

#include "aclnnop/aclnn_roi_align.h"
#include "executor.h"

using namespace poolkit;
using namespace poolkit::acl;

namespace {

// The library takes a box and its image in one row.
void run_on_joined_boxes(const Call& call, const RunContext& context) {
  const Operand& corners = call.inputs[1];
  const Operand& images = call.inputs[2];
  const Tensor rows = join_boxes({corners.data(), corners.desc()}, {images.data(), images.desc()});
  const void* const addresses[] = {call.inputs[0].data(), rows.data(), call.outputs[0].data()};
  call.plan.execute(addresses, context);
}

}  // namespace

aclnnStatus aclnnRoiAlignGetWorkspaceSize(const aclTensor* x, const aclTensor* boxes,
                                          const aclTensor* batchIndices, const char* mode,
                                          int64_t outputHeight, int64_t outputWidth,
                                          int64_t samplingRatio, float spatialScale, aclTensor* out,
                                          uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&] {
    const Operand features("x", x);
    const Operand corners("boxes", boxes);
    const Operand images("batchIndices", batchIndices);
    const Operand pooled("out", out);
    // "max" has two meanings in the field, and nothing says which one callers would expect.
    if (std::string_view(non_null(kAclnn, "mode", mode)) != "avg") {
      refuse(kAclnn.invalid, "mode is \"", mode, "\", but must be \"avg\"");
    }
    const RoiAlignOptions options{.output_size = {outputHeight, outputWidth},
                                  .spatial_scale = spatialScale,
                                  .sampling_ratio = samplingRatio};
    const RoiAlignPlan plan(features.desc(), joined_boxes_desc(corners.desc(), images.desc()),
                            options, pooled.desc());
    return Call{plan, {features, corners, images}, {pooled}, run_on_joined_boxes};
  });
}
POOLKIT_DEFINE_LAUNCH(aclnnRoiAlign)
