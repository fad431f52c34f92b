// How tensors are described and passed. There is no tensor arithmetic here.
//
// Shapes are always in logical order, [N, C, spatial...]. The layout in memory is read from the
// strides, which count elements and may be zero or negative.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "poolkit/export.h"
#include "poolkit/limits.h"

namespace poolkit {

enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kBFloat16,
  kFloat64,
  kUInt8,
  kInt8,
  kUInt16,
  kInt32,
  kInt64,
};

enum class Device : uint8_t { kCpu, kCuda };

/// Bytes per element.
constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::kUInt8:
    case DType::kInt8: return 1;
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kUInt16: return 2;
    case DType::kFloat32:
    case DType::kInt32: return 4;
    default: return 8;
  }
}

/// NumPy's name for the type, such as "float32".
POOLKIT_API std::string_view name_of(DType dtype);

/// Up to kMaxRank integers: a shape, strides, or one value per spatial axis.
class POOLKIT_API Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  /// Throws if there are more than kMaxRank values; the message calls them `name`.
  explicit Dims(std::span<const int64_t> values, std::string_view name = "a shape");

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int i) { return values_[static_cast<size_t>(i)]; }
  int64_t operator[](int i) const { return values_[static_cast<size_t>(i)]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

/// Everything about a tensor except its address. Plans are made from these.
struct POOLKIT_API TensorDesc {
  DType dtype = DType::kFloat32;
  Dims shape{};
  Dims strides{};
  Device device = Device::kCpu;

  /// Dense and row-major: NCHW, NCDHW.
  static TensorDesc planar(DType dtype, const Dims& shape, Device device = Device::kCpu);
  /// Dense with axis 1 innermost: NHWC, NDHWC.
  static TensorDesc channels_last(DType dtype, const Dims& shape, Device device = Device::kCpu);

  /// A dense tensor of another shape with this one's type and device. It is channels-last if this
  /// one's `channel_axis` is innermost (0 for an unbatched tensor), and planar otherwise.
  TensorDesc dense_like(const Dims& new_shape, int channel_axis = 1) const;

  int rank() const { return shape.size(); }
  /// Throws if the count does not fit 64 bits.
  int64_t element_count() const;

  friend bool operator==(const TensorDesc&, const TensorDesc&) = default;
};

/// `data` is the address of element [0, ..., 0]. It may be null if the tensor is empty.
struct ConstTensorView {
  const void* data = nullptr;
  TensorDesc desc{};
};

struct TensorView {
  void* data = nullptr;
  TensorDesc desc{};

  operator ConstTensorView() const { return {data, desc}; }
};

/// Uninitialised host memory, aligned to a cache line. A failed allocation throws Error.
class POOLKIT_API Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  std::span<std::byte> bytes() const { return {data_.get(), data_ ? size_ : 0}; }

 private:
  struct POOLKIT_API Release {
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Release> data_;
  size_t size_ = 0;
};

/// A host tensor that owns its memory, as the one-call functions return it.
class POOLKIT_API Tensor {
 public:
  /// Allocates, without initialising, all that `desc` can address.
  explicit Tensor(const TensorDesc& desc);

  const TensorDesc& desc() const { return view_.desc; }
  /// Throws if T is a number of another size or kind than the elements. A half is any type of 16
  /// bits, and char, unsigned char and std::byte see the bytes of anything.
  template <class T = void>
  T* data() {
    check_element<std::remove_cv_t<T>>();
    return static_cast<T*>(view_.data);
  }
  template <class T = void>
  const T* data() const {
    check_element<std::remove_cv_t<T>>();
    return static_cast<const T*>(view_.data);
  }

  operator TensorView() { return view_; }
  operator ConstTensorView() const { return view_; }

 private:
  template <class T>
  void check_element() const {
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, char> &&
                  !std::is_same_v<T, unsigned char>) {
      constexpr bool kIsFloating = std::is_floating_point_v<T>;
      const DType dtype = view_.desc.dtype;
      const bool has_floats = dtype == DType::kFloat32 || dtype == DType::kFloat64;
      if (size_of(dtype) != sizeof(T) || (sizeof(T) > 2 && has_floats != kIsFloating))
        refuse_element(kIsFloating, sizeof(T));
    }
  }
  [[noreturn]] void refuse_element(bool is_floating, size_t size) const;

  Buffer buffer_;
  TensorView view_;
};

POOLKIT_API std::ostream& operator<<(std::ostream& stream, DType dtype);
POOLKIT_API std::ostream& operator<<(std::ostream& stream, Device device);
POOLKIT_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);
POOLKIT_API std::ostream& operator<<(std::ostream& stream, const TensorDesc& desc);

}  // namespace poolkit
