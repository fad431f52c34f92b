// Tensors in global memory, read and written a pack at a time.
//
// A pack is one access where its elements are contiguous and aligned. Otherwise it is one access
// per lane, and those coalesce across the threads of a warp instead. So one kernel serves every
// layout, alignment and channel count.
#pragma once

#include <cstdint>

#include "cuda/device/layout.h"
#include "cuda/device/pack.h"

namespace poolkit::cuda {

/// The pack at one position, and those at any offset from it that leaves the lanes' axis alone.
template <class T, int kLanes, class Offset>
struct Cursor {
  using Values = Pack<T, kLanes>;

  T* first;
  Offset lane_stride;
  Offset lanes;  ///< From the position to the end of the axis.
  bool is_packed;

  /// Calls use(load), where load(offset) gives a pack. This keeps the choice of access out of the
  /// caller's loops, so that their loads can overlap. Lanes past the end of the axis repeat its
  /// last.
  template <bool kKnownPacked = false, class Use>
  POOLKIT_DEVICE void with_loader(const Use& use) const {
    if constexpr (kLanes > 1 && !kKnownPacked) {
      if (!is_packed) {
        const T* starts[kLanes];
        for (int lane = 0; lane < kLanes; ++lane) {
          starts[lane] = pinned(first + std::min<Offset>(lane, lanes - 1) * lane_stride);
        }
        return use([&](Offset offset) {
          Values values;
          for (int lane = 0; lane < kLanes; ++lane)
            values[lane] = read_global(starts[lane] + offset);
          return values;
        });
      }
    }
    const T* const start = pinned(first);
    use([&](Offset offset) {
      return read_global(reinterpret_cast<const Values*>(start + offset));
    });
  }

  /// The same with `fill` past the end of the axis, where the position itself may lie.
  template <class Use>
  POOLKIT_DEVICE void with_padding_loader(const Use& use, T fill) const {
    if (is_packed) return with_loader</*kKnownPacked=*/true>(use);
    use([&](Offset offset) { return gather(offset, fill); });
  }

  POOLKIT_DEVICE Values load() const {
    Values values;
    with_loader([&](const auto& load_at) { values = load_at(0); });
    return values;
  }

  POOLKIT_DEVICE void store(const Values& values) const {
    if constexpr (kLanes > 1) {
      if (!is_packed) return scatter(values);
    }
    write_global(reinterpret_cast<Values*>(first), values);
  }

 private:
  POOLKIT_DEVICE void scatter(const Values& values) const {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) write_global(first + lane * lane_stride, values[lane]);
    }
  }

  POOLKIT_DEVICE Values gather(Offset offset, T fill) const {
    Values values;
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = lane < lanes ? read_global(first + (offset + lane * lane_stride)) : fill;
    }
    return values;
  }
};

/// Where the packs of a tensor lie, whatever its element type. Lanes run across channels, or with
/// kAlongRows along a row. A null tensor is absent.
template <int kLanes, class Offset, bool kAlongRows>
class PackedTensor {
 public:
  PackedTensor() = default;
  PackedTensor(const void* data, const Layout& layout, int64_t element_size)
      : data_(const_cast<void*>(data)),
        strides_(layout.strides.as<Offset>()),
        lane_extent_(static_cast<Offset>(kAlongRows ? layout.extents.w : layout.extents.c)),
        has_packs_(layout.has_packs(kLanes, kAlongRows ? &Extents::w : &Extents::c) &&
                   reinterpret_cast<uintptr_t>(data) %
                           std::min<size_t>(element_size * kLanes, kPackBytes) ==
                       0) {}

  bool has_only_whole_packs() const {
    return kLanes == 1 || (has_packs_ && lane_extent_ % kLanes == 0);
  }
  POOLKIT_DEVICE bool is_present() const { return data_ != nullptr; }
  POOLKIT_DEVICE const Axes<Offset>& strides() const { return strides_; }

 protected:
  /// On the lanes' axis, the position is a multiple of kLanes.
  template <class T>
  POOLKIT_DEVICE Cursor<T, kLanes, Offset> cursor(const Axes<Offset>& position) const {
    const Offset lanes = lane_extent_ - (kAlongRows ? position.w : position.c);
    return {static_cast<T*>(data_) + strides_.dot(position), kAlongRows ? strides_.w : strides_.c,
            lanes, has_packs_ && lanes >= kLanes};
  }

 private:
  void* data_ = nullptr;
  Axes<Offset> strides_;
  Offset lane_extent_ = 0;
  bool has_packs_ = false;
};

/// A tensor of the elements of a variant V.
template <class V, bool kAlongRows = false>
class View : public PackedTensor<V::kLanes, typename V::Offset, kAlongRows> {
  using Base = PackedTensor<V::kLanes, typename V::Offset, kAlongRows>;
  using Position = Axes<typename V::Offset>;

 public:
  using Element = typename V::Element;

  View() = default;
  View(const void* data, const Layout& layout) : Base(data, layout, sizeof(Element)) {}

  POOLKIT_DEVICE auto at(const Position& position) const {
    return Base::template cursor<Element>(position);
  }
  POOLKIT_DEVICE typename V::Elements load(const Position& position) const {
    return at(position).load();
  }
  POOLKIT_DEVICE void store(const Position& position, const typename V::Elements& values) const {
    at(position).store(values);
  }
};

}  // namespace poolkit::cuda
