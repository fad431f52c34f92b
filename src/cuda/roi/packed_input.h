// An input whose cells are read in no regular order. Such reads coalesce only across channels, so
// a tensor without packs may first be copied to the workspace, channels-last and padded to packs.
#pragma once

#include <algorithm>

#include "core/arena.h"
#include "cuda/device/launch.h"
#include "cuda/device/shared.h"
#include "cuda/device/view.h"
#include "cuda/roi/tile.h"

namespace poolkit::cuda {

/// `Tensor` is View<V> or IndexView<V>.
template <class V, class Tensor>
class CopyToPacks {
  using Values = Pack<typename Tensor::Element, V::kLanes>;

 public:
  CopyToPacks(const Tensor& from, const Layout& layout, const Tensor& to) : from_(from), to_(to) {
    const Extents& extents = layout.extents;
    const auto columns = static_cast<int>(std::min<int64_t>(extents.w, tuning::kCopyColumns));
    const TileShape flat{even_share(extents.h, tuning::kCopyCells / columns), columns};
    const TileShape shape =
        flat.deepened<V>(extents.c, flat.count_over(extents), shared_.room_for<Values>());
    slots_ = shared_.take<Values>(shape.slots());
    tiling_ = {extents, shape, V::kLanes};
    reading_ = {shape, layout.is_channels_last()};
    writing_ = {shape, /*channels_last=*/true};
  }

  Grid grid() const { return {tiling_.blocks(), shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    const auto tile = tiling_.tile(block);
    phase([&](int thread) {
      reading_(tile, thread, [&](Spot spot) { slots_.set(spot.slot, from_.load(spot.in(tile))); });
    });
    last_phase([&](int thread) {
      writing_(tile, thread, [&](Spot spot) { to_.store(spot.in(tile), slots_.get(spot.slot)); });
    });
  }

 private:
  Tensor from_, to_;
  SharedArena shared_;
  Shared<Values> slots_;
  Tiling<typename V::Offset> tiling_;
  TileWalk<V> reading_, writing_;
};

template <class V, class Tensor = View<V>>
class PackedInput {
 public:
  PackedInput() = default;
  PackedInput(const Layout& layout, bool is_worth_copying, Arena& arena) : layout_(layout) {
    Extents padded = layout.extents;
    padded.c = round_up(padded.c, V::kLanes);
    copy_layout_ = Layout::dense(padded, /*channels_last=*/true);
    is_copied_ = !V::kIsGeneral && is_worth_copying && !layout.has_packs(V::kLanes) &&
                 copy_layout_.fits_32_bits();
    if (is_copied_) copy_ = arena.take<typename Tensor::Element>(count_of(padded));
  }

  bool is_channels_last() const { return is_copied_ || layout_.is_channels_last(); }

  /// Enqueues the copy, if there is one, and gives the tensor to read. Indices also need a dtype.
  template <class As = Tensor, class... IndexType>
  As prepare(void* stream, const void* data, IndexType... dtype) const {
    if constexpr (!V::kIsGeneral) {
      if (is_copied_) {
        launch(CopyToPacks<V, Tensor>({data, layout_, dtype...}, layout_, {copy_, copy_layout_}),
               stream);
        return {copy_, copy_layout_};
      }
    }
    return {data, layout_, dtype...};
  }

 private:
  Layout layout_, copy_layout_;
  bool is_copied_ = false;
  void* copy_ = nullptr;
};

}  // namespace poolkit::cuda
