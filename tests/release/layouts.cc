// What programs linked against the released libpoolkit.so have compiled in. A change that breaks
// one of these lines needs a new SOVERSION in src/CMakeLists.txt.
#include "poolkit/poolkit.h"

namespace poolkit {
namespace {

template <size_t kBytes, class... Types>
constexpr bool kHaveSize = ((sizeof(Types) == kBytes) && ...);

template <class... Enumerators>
constexpr bool count_from_zero(Enumerators... enumerators) {
  int next = 0;
  return ((static_cast<int>(enumerators) == next++) && ...);
}

#if defined(__LP64__) && defined(__GLIBCXX__)
static_assert(kHaveSize<16, OutputSize, MaxPoolPlan, MaxPoolBackwardPlan, MaxPool3dGradPlan, Plan,
                        RoiAlignPlan, RoiAlignBackwardPlan, MultilevelRoiAlignPlan,
                        MultilevelRoiAlignBackwardPlan, SpatialScale, RoiPoolPlan,
                        RoiPoolBackwardPlan, Buffer>);
static_assert(kHaveSize<24, Error, Executor>);
static_assert(kHaveSize<32, cann::RoiPoolingAttributes>);
static_assert(kHaveSize<40, cann::RoiAlignAttributes, Workspace, RoiPoolOptions>);
static_assert(kHaveSize<48, RunContext, RoiAlignOptions, Dims>);
static_assert(kHaveSize<80, MultilevelRoiAlignOptions>);
static_assert(kHaveSize<112, cann::MaxPoolAttributes, TensorDesc>);
static_assert(kHaveSize<120, ConstTensorView, TensorView>);
static_assert(kHaveSize<136, cann::MaxPool3dGradAttributes, Tensor>);
static_assert(kHaveSize<264, MaxPoolOptions>);
#endif

static_assert(count_from_zero(ErrorCode::kInvalidValue, ErrorCode::kInvalidType,
                              ErrorCode::kOutOfMemory, ErrorCode::kDevice));
static_assert(count_from_zero(Padding::kExplicit, Padding::kValid, Padding::kSame,
                              Padding::kSameLower));
static_assert(count_from_zero(IndexKind::kNone, IndexKind::kPlane, IndexKind::kWindow,
                              IndexKind::kTensor, IndexKind::kTensorColumnMajor));
static_assert(count_from_zero(Implementation::kTuned, Implementation::kReference));
static_assert(count_from_zero(RoiAlignMode::kAverage, RoiAlignMode::kMax,
                              RoiAlignMode::kMaxCorner));
static_assert(count_from_zero(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64,
                              DType::kUInt8, DType::kInt8, DType::kUInt16, DType::kInt32,
                              DType::kInt64));
static_assert(count_from_zero(Device::kCpu, Device::kCuda));

}  // namespace
}  // namespace poolkit
