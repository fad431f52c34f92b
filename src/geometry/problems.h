// The one list of problems. A problem is an operator's call as kernels receive it: a plain,
// validated struct, with a nested Data that holds nothing but the addresses of its tensors.
#pragma once

namespace poolkit {

// Only declared here, so that a change to one operator recompiles no other.
template <template <class...> class List>
using EveryProblem =
    List<struct RoiAlignProblem, struct RoiAlignBackwardProblem,                           //
         struct RoiAlignRotatedProblem, struct RoiAlignRotatedBackwardProblem,             //
         struct RoiAlign3dProblem, struct RoiAlign3dBackwardProblem,                       //
         struct RoiPoolProblem, struct RoiPoolBackwardProblem,                             //
         struct MaxPoolProblem, struct MaxPoolBackwardProblem, struct MaxPoolGradProblem,  //
         struct AvgPoolProblem, struct AdaptiveMaxPoolProblem,                             //
         struct ScatterProblem, struct GatherProblem>;

}  // namespace poolkit
