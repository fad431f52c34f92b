// Unpooling and its gradient. Indices may name any cell of their plane, and of equal ones the last
// wins. So every element first claims its cell with an atomic maximum of its own number, and then
// the winners are moved. An index outside the plane claims nothing.
#include <algorithm>
#include <bit>
#include <tuple>

#include "cuda/choose.h"
#include "cuda/device/index_view.h"
#include "cuda/device/variant.h"
#include "cuda/window/chosen_sums.h"
#include "cuda/window/extents.h"
#include "cuda/window/sweep.h"
#include "geometry/scatter_problem.h"

namespace poolkit::cuda {
namespace {

/// Turns the plane indices of a tensor into its offsets.
template <class Offset>
class Plane {
 public:
  explicit Plane(const Layout& layout)
      : strides_(layout.strides.as<Offset>()),
        columns_(layout.extents.w),
        rows_(layout.extents.h) {}

  POOLKIT_DEVICE Offset offset(Offset image, Offset channel, Offset index) const {
    const Offset w = columns_.peel(index), h = rows_.peel(index);
    return strides_.dot({image, channel, index, h, w});
  }

  POOLKIT_DEVICE Offset index(const Axes<Offset>& at) const {
    return (at.d * rows_.value() + at.h) * columns_.value() + at.w;
  }

 private:
  Axes<Offset> strides_;
  Divisor<Offset> columns_, rows_;
};

/// Some planes of each tensor. `winners` has the cells of `whole`, and is dense.
struct Slab {
  Layout pooled, indices, whole, winners;
  DType index_dtype;
  void *pooled_data, *index_data, *whole_data, *winner_data;
};

template <class Offset>
struct ClearWinners {
  using Nobody = Pack<Offset, kPackBytes / sizeof(Offset)>;

  Grid grid() const { return {ceil_div(packs, tuning::kThreads)}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    last_phase([&](int thread) {
      const int64_t pack = block * tuning::kThreads + thread;
      if (pack < packs) write_global(winners + pack, Nobody::all(-1));
    });
  }

  Nobody* winners;
  int64_t packs;
};

/// A thread for each pack of pooled elements.
template <class V>
class Claimants {
 protected:
  using Offset = typename V::Offset;

  explicit Claimants(const Slab& slab)
      : sweep_(slab.pooled.extents, slab.winners.is_channels_last()),
        indices_(slab.index_data, slab.indices, slab.index_dtype),
        elements_(slab.pooled),
        channels_(static_cast<Offset>(slab.pooled.extents.c)),
        cells_(static_cast<Offset>(slab.whole.extents.d * slab.whole.extents.h *
                                   slab.whole.extents.w)),
        winners_(static_cast<Offset*>(slab.winner_data)),
        winner_strides_(slab.winners.strides.as<Offset>()) {}

  /// Calls visit(lane, the cell that it names, that cell's winner, its own number).
  template <class Visit>
  POOLKIT_DEVICE void for_each_claim(const Axes<Offset>& at, const Visit& visit) const {
    const typename V::Offsets cells = indices_.load(at);
    POOLKIT_UNROLL
    for (int lane = 0; lane < V::kLanes; ++lane) {
      if (at.c + lane >= channels_ || cells[lane] < 0 || cells[lane] >= cells_) continue;
      visit(lane, cells[lane],
            winners_ + winner_strides_.dot({at.n, at.c + lane, 0, 0, cells[lane]}),
            elements_.index(at));
    }
  }

  Sweep<Offset, V::kLanes> sweep_;

 private:
  IndexView<V> indices_;
  Plane<Offset> elements_;
  Offset channels_, cells_;
  Offset* winners_;
  Axes<Offset> winner_strides_;
};

template <class V>
class Claim : Claimants<V> {
  using Offset = typename V::Offset;

 public:
  explicit Claim(const Slab& slab) : Claimants<V>(slab) {}

  Grid grid() const { return this->sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    this->sweep_.run(block, [&](const Axes<Offset>& at) {
      this->for_each_claim(at, [](int /*lane*/, Offset /*cell*/, Offset* winner, Offset own) {
        raise_global(winner, own);
      });
    });
  }
};

/// The gradient: an element that has won takes its cell.
template <class V>
class MoveToPooled : Claimants<V> {
  using Offset = typename V::Offset;

 public:
  explicit MoveToPooled(const Slab& slab)
      : Claimants<V>(slab),
        whole_(static_cast<const typename V::Element*>(slab.whole_data)),
        plane_(slab.whole),
        pooled_(slab.pooled_data, slab.pooled) {}

  Grid grid() const { return this->sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    this->sweep_.run(block, [&](const Axes<Offset>& at) {
      typename V::Elements taken{};
      this->for_each_claim(at, [&](int lane, Offset cell, const Offset* winner, Offset own) {
        const auto value = read_global(whole_ + plane_.offset(at.n, at.c + lane, cell));
        if (read_global(winner) == own) taken[lane] = value;
      });
      pooled_.store(at, taken);
    });
  }

 private:
  const typename V::Element* whole_;
  Plane<Offset> plane_;
  View<V> pooled_;
};

/// Unpooling: each cell takes its winner, or zero.
template <class V>
class MoveToWhole {
  using Offset = typename V::Offset;

 public:
  explicit MoveToWhole(const Slab& slab)
      : sweep_(slab.whole.extents, slab.winners.is_channels_last()),
        channels_(static_cast<Offset>(slab.whole.extents.c)),
        winners_(slab.winner_data, slab.winners),
        pooled_(static_cast<const typename V::Element*>(slab.pooled_data)),
        plane_(slab.pooled),
        whole_(slab.whole_data, slab.whole) {}

  Grid grid() const { return sweep_.grid(); }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<Offset>& cell) {
      const typename V::Offsets winners = winners_.load(cell);
      typename V::Elements taken{};
      for (int lane = 0; lane < V::kLanes; ++lane) {
        if (cell.c + lane >= channels_ || winners[lane] < 0) continue;
        taken[lane] = read_global(pooled_ + plane_.offset(cell.n, cell.c + lane, winners[lane]));
      }
      whole_.store(cell, taken);
    });
  }

 private:
  Sweep<Offset, V::kLanes> sweep_;
  Offset channels_;
  View<Variant<Offset, V::kLanes, Offset>> winners_;
  const typename V::Element* pooled_;
  Plane<Offset> plane_;
  View<V> whole_;
};

template <class V, class Problem, class Move>
class MoveWinners {
  using Offset = typename V::Offset;
  using Nobody = typename ClearWinners<Offset>::Nobody;

 public:
  /// A slab is some whole images, or some channels of one, whose winners stay in the cache.
  MoveWinners(const Problem& problem, int /*slots*/, Arena& arena) : problem_(problem) {
    constexpr int64_t kWholeLines = tuning::kLeastTilePacks * V::kLanes;
    const int64_t planes = kCachedBytes / int64_t{sizeof(Offset)} / problem.whole_extent.count();
    images_ = std::clamp<int64_t>(planes / problem.channels, 1, problem.batch);
    channels_ = std::min(
        round_up(std::max<int64_t>(planes, 1), problem.whole.c == 1 ? kWholeLines : V::kLanes),
        problem.channels);
    winners_ = arena.take<Nobody>(packs_of(extents_of(images_, channels_, problem.whole_extent)));
  }

  void run(const typename Problem::Data& data, const RunContext& context) const {
    for (int64_t n = 0; n < problem_.batch; n += images_) {
      for (int64_t c = 0; c < problem_.channels; c += channels_) {
        const Slab slab = slab_at(n, c, data);
        launch(ClearWinners<Offset>{winners_, packs_of(slab.whole.extents)}, context.stream);
        launch(Claim<Variant<Offset, V::kLanes, Offset>>(slab), context.stream);
        launch(Move(slab), context.stream);
      }
    }
  }

 private:
  static int64_t packs_of(const Extents& extents) {
    return ceil_div(count_of(extents), sizeof(Nobody) / sizeof(Offset));
  }

  Slab slab_at(int64_t n, int64_t c, const typename Problem::Data& data) const {
    const auto start = [&](const void* tensor, const Strides& strides, DType dtype) {
      return static_cast<std::byte*>(const_cast<void*>(tensor)) +
             strides.plane(n, c) * size_of(dtype);
    };
    const int64_t images = std::min(images_, problem_.batch - n);
    const int64_t channels = std::min(channels_, problem_.channels - c);
    const Extents pooled = extents_of(images, channels, problem_.pooled_extent);
    const Extents whole = extents_of(images, channels, problem_.whole_extent);
    return {Layout::of(pooled, problem_.pooled),
            Layout::of(pooled, problem_.indices),
            Layout::of(whole, problem_.whole),
            Layout::dense(whole, problem_.whole.c == 1),
            problem_.index_dtype,
            start(data.pooled, problem_.pooled, problem_.dtype),
            start(data.indices, problem_.indices, problem_.index_dtype),
            start(data.whole, problem_.whole, problem_.dtype),
            winners_};
  }

  const Problem& problem_;
  int64_t images_, channels_;
  Nobody* winners_;
};

template <size_t kSize>
using Unsigned = std::tuple_element_t<std::countr_zero(kSize),
                                      std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>>;

template <template <class> class Move, class Problem>
Kernel<Problem> move_winners(const Problem& problem) {
  const Extents pooled = extents_of(problem.batch, problem.channels, problem.pooled_extent);
  const Extents whole = extents_of(problem.batch, problem.channels, problem.whole_extent);
  const bool fits = Layout::of(pooled, problem.pooled).fits_32_bits() &&
                    Layout::of(pooled, problem.indices).fits_32_bits() &&
                    Layout::of(whole, problem.whole).fits_32_bits();
  return with_any_variant(problem.dtype, problem.channels, fits, []<class V>(V) {
    // Elements are only moved, so types of one size share their kernels.
    using Bits = Unsigned<sizeof(typename V::Element)>;
    using Moved = Variant<Bits, V::kLanes, typename V::Offset>;
    return kernel_of<MoveWinners<Moved, Problem, Move<Moved>>, Problem>(V::kName);
  });
}

}  // namespace

template <>
KernelChoice<ScatterProblem> choose(const ScatterProblem& problem) {
  return problem.adds ? chosen_sums(problem) : move_winners<MoveToWhole>(problem);
}

template <>
KernelChoice<GatherProblem> choose(const GatherProblem& problem) {
  return move_winners<MoveToPooled>(problem);
}

}  // namespace poolkit::cuda
