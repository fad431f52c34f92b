// A tensor of indices, whose type is known only at run time. In a kernel they are V::Offset.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/device/view.h"

namespace poolkit::cuda {

template <class V, bool kAlongRows = false>
class IndexView : public PackedTensor<V::kLanes, typename V::Offset, kAlongRows> {
  using Base = PackedTensor<V::kLanes, typename V::Offset, kAlongRows>;
  using Offset = typename V::Offset;
  using Indices = typename V::Offsets;

 public:
  using Element = Offset;

  IndexView() = default;
  IndexView(const void* data, const Layout& layout,
            DType dtype = V::kIsGeneral ? DType::kInt64 : DType::kInt32)
      : Base(data, layout, size_of(dtype)), dtype_(dtype) {}

  /// As Cursor::with_loader. A bad index is harmless: one that Offset cannot hold becomes -1, and
  /// an unsigned "none" stays a number that no tap has.
  template <bool kKnownPacked = false, class Use>
  POOLKIT_DEVICE void with_loader(const Axes<Offset>& position, const Use& use) const {
    with_cursor(position, [&](const auto& cursor) {
      cursor.template with_loader<kKnownPacked>([&](const auto& load) {
        use([&](Offset offset) {
          const auto stored = load(offset);
          Indices indices;
          for (int lane = 0; lane < V::kLanes; ++lane) {
            const auto index = static_cast<Offset>(stored[lane]);
            indices[lane] = index == stored[lane] ? index : -1;
          }
          return indices;
        });
      });
    });
  }

  POOLKIT_DEVICE Indices load(const Axes<Offset>& position) const {
    Indices indices;
    with_loader(position, [&](const auto& load_at) { indices = load_at(0); });
    return indices;
  }

  POOLKIT_DEVICE void store(const Axes<Offset>& position, const Indices& indices) const {
    with_cursor(position, [&](const auto& cursor) {
      using Stored = std::remove_pointer_t<decltype(cursor.first)>;
      Pack<Stored, V::kLanes> stored;
      for (int lane = 0; lane < V::kLanes; ++lane)
        stored[lane] = static_cast<Stored>(indices[lane]);
      cursor.store(stored);
    });
  }

 private:
  template <class Use>
  POOLKIT_DEVICE void with_cursor(const Axes<Offset>& position, const Use& use) const {
    switch (dtype_) {
      case DType::kUInt8: return use(Base::template cursor<uint8_t>(position));
      case DType::kUInt16: return use(Base::template cursor<uint16_t>(position));
      case DType::kInt32: return use(Base::template cursor<int32_t>(position));
      default: return use(Base::template cursor<int64_t>(position));
    }
  }

  DType dtype_ = DType::kInt32;
};

/// Adds to `sums` the gradient of each lane whose saved index is `own`.
template <class V>
POOLKIT_DEVICE void add_chosen(const typename V::Offsets& saved, typename V::Offset own,
                               const typename V::Elements& gradient, typename V::Reals& sums) {
  for (int lane = 0; lane < V::kLanes; ++lane) {
    if (saved[lane] == own) sums[lane] += to_real(gradient[lane]);
  }
}

}  // namespace poolkit::cuda
