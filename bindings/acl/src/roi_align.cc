#include "poolkit/roi_align.h"

#include "aclnnop/aclnn_roi_align.h"
#include "executor.h"

using namespace poolkit;
using namespace poolkit::acl;

aclnnStatus aclnnRoiAlignGetWorkspaceSize(const aclTensor* x, const aclTensor* boxes,
                                          const aclTensor* batchIndices, const char* mode,
                                          int64_t outputHeight, int64_t outputWidth,
                                          int64_t samplingRatio, float spatialScale, aclTensor* out,
                                          uint64_t* workspaceSize, aclOpExecutor** executor) {
  return guarded(__func__, [&] {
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
    const auto run = [plan](Operands inputs, Operands outputs, const RunContext& context) {
      const Tensor rows =
          join_boxes({inputs[1].data(), inputs[1].desc()}, {inputs[2].data(), inputs[2].desc()});
      plan.run(inputs[0].data(), rows.data(), outputs[0].data(), context);
    };
    hand_over({"aclnnRoiAlign", plan, {features, corners, images}, {pooled}, run}, workspaceSize,
              executor);
  });
}

aclnnStatus aclnnRoiAlign(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                          aclrtStream stream) {
  return launch(__func__, workspace, workspaceSize, executor, stream);
}
