#include "poolkit/tensor.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>
#include <ostream>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/footprint.h"

namespace poolkit {
namespace {

constexpr std::align_val_t kCacheLine{64};

// Faulting a large, fresh result in 4 KiB at a time takes longer than computing it.
void ask_for_huge_pages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  if (memory.size() < 2 * kHugePage) return;
  const auto aligned = memory.subspan(-reinterpret_cast<uintptr_t>(memory.data()) % kHugePage);
  madvise(aligned.data(), aligned.size() / kHugePage * kHugePage, MADV_HUGEPAGE);  // Only advice.
#endif
}

// Row-major, except that `innermost` comes last.
TensorDesc dense(DType dtype, const Dims& shape, Device device, int innermost) {
  TensorDesc desc{dtype, shape, shape, device};
  int64_t stride = 1;
  const auto place = [&](int axis) {
    desc.strides[axis] = stride;
    stride = saturating_mul(stride, std::max<int64_t>(shape[axis], 1));
  };
  if (innermost >= 0 && innermost < shape.size()) place(innermost);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (axis != innermost) place(axis);
  }
  return desc;
}

bool has_innermost_channels(const TensorDesc& desc, int channel_axis) {
  if (channel_axis < 0 || channel_axis >= desc.rank() || desc.shape[channel_axis] <= 1)
    return false;
  const auto step = [&](int axis) { return std::abs(std::max(desc.strides[axis], -kTooLarge)); };
  bool has_extent = false;
  for (int axis = channel_axis + 1; axis < desc.rank(); ++axis) {
    if (desc.shape[axis] <= 1) continue;
    if (step(axis) <= step(channel_axis)) return false;
    has_extent = true;
  }
  return has_extent && step(channel_axis) != 0;
}

}  // namespace

std::string_view name_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return "float32";
    case DType::kFloat16: return "float16";
    case DType::kBFloat16: return "bfloat16";
    case DType::kFloat64: return "float64";
    case DType::kUInt8: return "uint8";
    case DType::kInt8: return "int8";
    case DType::kUInt16: return "uint16";
    case DType::kInt32: return "int32";
    case DType::kInt64: return "int64";
  }
  return "unknown";
}

Dims::Dims(std::span<const int64_t> values, std::string_view name)
    : size_(static_cast<int>(values.size())) {
  if (values.size() > values_.size()) {
    fail(ErrorCode::kInvalidValue, name, " has ", values.size(), " axes, but may have at most ",
         kMaxRank);
  }
  std::copy(values.begin(), values.end(), values_.begin());
}

TensorDesc TensorDesc::planar(DType dtype, const Dims& shape, Device device) {
  return dense(dtype, shape, device, shape.size() - 1);
}

TensorDesc TensorDesc::channels_last(DType dtype, const Dims& shape, Device device) {
  return dense(dtype, shape, device, 1);
}

TensorDesc TensorDesc::dense_like(const Dims& new_shape, int channel_axis) const {
  return has_innermost_channels(*this, channel_axis) ? dense(dtype, new_shape, device, channel_axis)
                                                     : planar(dtype, new_shape, device);
}

int64_t TensorDesc::element_count() const {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) {
      fail(ErrorCode::kInvalidValue, "shape is ", shape, ", but no extent may be negative");
    }
    count = saturating_mul(count, extent);
  }
  if (count == kTooLarge) {
    fail(ErrorCode::kInvalidValue, "shape is ", shape, ", but must have fewer than 2^60 elements");
  }
  return count;
}

Buffer::Buffer(size_t size) : size_(size) {
  if (size == 0) return;
  if (size < static_cast<size_t>(kTooLarge)) {
    data_.reset(static_cast<std::byte*>(::operator new(size, kCacheLine, std::nothrow)));
  }
  if (!data_) fail(ErrorCode::kOutOfMemory, "could not allocate ", size, " bytes");
  ask_for_huge_pages(bytes());
}

void Buffer::Release::operator()(std::byte* data) const { ::operator delete(data, kCacheLine); }

Tensor::Tensor(const TensorDesc& desc) : view_{nullptr, desc} {
  if (desc.device != Device::kCpu) {
    fail(ErrorCode::kInvalidType, "Tensor: device is ", desc.device, ", but must be cpu");
  }
  if (desc.strides.size() != desc.rank()) {
    fail(ErrorCode::kInvalidValue, "Tensor: strides is ", desc.strides,
         ", but must have one for each axis of ", desc.shape);
  }
  if (desc.element_count() == 0) return;
  const Footprint footprint = footprint_of(desc);
  buffer_ = Buffer(static_cast<size_t>(footprint.size()));
  view_.data = buffer_.bytes().data() - footprint.begin;
}

void Tensor::refuse_element(bool is_floating, size_t size) const {
  fail(ErrorCode::kInvalidType, "Tensor::data: T is ", is_floating ? "a float" : "an integer",
       " of ", size * 8, " bits, but must fit the elements, which are ", desc().dtype);
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << name_of(dtype); }

std::ostream& operator<<(std::ostream& stream, Device device) {
  return stream << (device == Device::kCpu ? "cpu" : "cuda");
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  stream << '[';
  for (int i = 0; i < dims.size(); ++i) stream << (i == 0 ? "" : ", ") << dims[i];
  return stream << ']';
}

std::ostream& operator<<(std::ostream& stream, const TensorDesc& desc) {
  return stream << desc.device << ' ' << desc.dtype << desc.shape << " strides " << desc.strides;
}

}  // namespace poolkit
