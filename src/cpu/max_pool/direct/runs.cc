#include "cpu/max_pool/direct/runs.h"

#include <algorithm>

#include "core/element.h"
#include "cpu/max_pool/best.h"
#include "cpu/max_pool/cells.h"
#include "cpu/simd/indices.h"

POOLKIT_SIMD_BEGIN
namespace {

// A few vectors of a pixel, which share the loop over the pairs and hide each other's latency. The
// last of them, and a pixel's last step, overlap the one before instead of passing the end.
template <class Cells, int kVectors>
class Steps {
 public:
  static constexpr int64_t kWidth = hn::MaxLanes(typename Cells::Tag());

  explicit Steps(int64_t channels) : size_(std::min(kVectors * kWidth, channels)) {}

  HWY_INLINE int64_t offset(int v) const {
    return v + 1 < kVectors || v == 0 ? v * kWidth : size_ - kWidth;
  }

  template <class Visit>
  HWY_INLINE void for_each(const PixelRun run, const Visit& visit) const {
    const int64_t last = run.channels - size_;
    Place pixel = run.first;
    for (int64_t left = run.pixels, channel = 0; left > 0;) {
      visit(pixel + channel * Place{1, 1, 1});
      if (channel < last) {
        channel = std::min(channel + size_, last);
      } else {
        channel = 0;
        pixel = pixel + run.step;
        --left;
      }
    }
  }

 private:
  int64_t size_;
};

// Calls visit<Cells, vectors in a step>() with the widest vectors that a pixel fills.
template <class Cells, int kMostVectors = 4, class Visit>
void with_steps(int64_t channels, const Visit& visit) {
  constexpr int64_t kBytes = sizeof(hn::Vec<typename Cells::Tag>);
  constexpr int64_t kWidth = hn::MaxLanes(typename Cells::Tag());
  if constexpr (kBytes > kNarrowestVectorBytes) {
    if (channels < kWidth) return with_steps<typename Cells::Narrower>(channels, visit);
  }
  const int64_t vectors = ceil_div(channels, kWidth);
  if (vectors == 1) return visit.template operator()<Cells, 1>();
  if (vectors == 2) return visit.template operator()<Cells, 2>();
  if constexpr (kBytes == kVectorBytes) {
    // A step costs about as much as one more vector.
    const auto cost = [&](int64_t step) {
      return vectors < step ? kTooLarge : round_up(vectors, step) + ceil_div(vectors, step);
    };
    if (cost(3) < std::min(cost(4), cost(kMostVectors))) {
      return visit.template operator()<Cells, 3>();
    }
    if (cost(4) < cost(kMostVectors)) return visit.template operator()<Cells, 4>();
    visit.template operator()<Cells, kMostVectors>();
  }
}

template <class Cells, int kVectors, bool kIndexed>
HWY_NOINLINE void find_maxima(const RunMaxima job, const PixelRun& run) {
  using Maximum = Best<typename Cells::Tag, kIndexed>;
  using T = typename Cells::From;
  const Cells cells(job.dtype);
  const Steps<Cells, kVectors> steps(run.channels);
  const std::span<const Place> pairs = run.pairs;
  steps.for_each(run, [&](Place at) POOLKIT_INLINE_LAMBDA {
    const T* const origin = in_register(static_cast<const T*>(job.data.x) + at.cell);
    Maximum best[kVectors];
    const auto meet = [&](const Place& pair, bool is_first) POOLKIT_INLINE_LAMBDA {
      const T* const first = in_register(origin + pair.cell);
      const auto index = Maximum::splat(pair.index);
      for (int v = 0; v < kVectors; ++v) {
        const Maximum own{cells.key_of(Cells::load(first + steps.offset(v))), index};
        best[v] = is_first ? own : best[v].or_else(own);
      }
    };
    meet(pairs.front(), true);
    for (const Place& pair : pairs.subspan(1)) meet(pair, false);
    if (!kIndexed || job.data.out != nullptr) {
      T* const out = in_register(static_cast<T*>(job.data.out) + at.window);
      for (int v = 0; v < kVectors; ++v) {
        prefetch_output(out + v * Maximum::kWidth);
        Cells::store(cells.bits_of(best[v].key), out + steps.offset(v));
      }
    }
    if constexpr (kIndexed) {
      const auto store_to = [&](auto* to, int64_t origin_index) POOLKIT_INLINE_LAMBDA {
        for (int v = 0; v < kVectors; ++v) {
          store_indices(typename Maximum::IndexTag(),
                        best[v].moved(Maximum::splat(origin_index)).index, to + steps.offset(v));
        }
      };
      if (job.index_dtype == DType::kUInt8) {
        store_to(static_cast<uint8_t*>(job.data.indices) + at.choice, 0);
      } else if (job.index_dtype == DType::kInt32) {
        store_to(static_cast<int32_t*>(job.data.indices) + at.choice, at.index);
      } else {
        store_to(static_cast<int64_t*>(job.data.indices) + at.choice, at.index);
      }
    }
  });
}

template <class Cells, int kVectors>
HWY_NOINLINE void gather_gradients(const MaxPoolBackwardProblem::Data data, const PixelRun& run) {
  using T = typename Cells::From;
  const typename Cells::Tag d;
  const Steps<Cells, kVectors> steps(run.channels);
  const std::span<const Place> pairs = run.pairs;
  steps.for_each(run, [&](Place at) POOLKIT_INLINE_LAMBDA {
    const T* const gradients = in_register(static_cast<const T*>(data.grad_output) + at.window);
    const auto* const choices = in_register(static_cast<const uint8_t*>(data.indices) + at.choice);
    hn::Vec<typename Cells::Tag> sums[kVectors];
    for (auto& sum : sums) sum = hn::Zero(d);
    for (const Place& pair : pairs) {
      const uint8_t* const choice = in_register(choices + pair.choice);
      const T* const gradient = in_register(gradients + pair.window);
      for (int v = 0; v < kVectors; ++v) {
        const auto sum = hn::Add(sums[v], Cells::load(gradient + steps.offset(v)));
        sums[v] =
            hn::IfThenElse(indices_equal(d, choice + steps.offset(v), pair.index), sum, sums[v]);
      }
    }
    T* const to = in_register(static_cast<T*>(data.grad_input) + at.cell);
    for (int v = 0; v < kVectors; ++v) {
      prefetch_output(to + v * hn::MaxLanes(d));
      store_narrow(d, sums[v], to + steps.offset(v));
    }
  });
}

}  // namespace

void RunMaxima::find_values(const PixelRun& run) const {
  with_value_cells(dtype, [&]<class Widest>() {
    with_steps<Widest, 8>(run.channels, [&]<class Cells, int kVectors>() {
      find_maxima<Cells, kVectors, false>(*this, run);
    });
  });
}

void RunMaxima::find_indexed(const PixelRun& run) const {
  with_float32_storage(dtype, [&]<class T>(T) {
    with_steps<AsNumbers<T>>(run.channels, [&]<class Cells, int kVectors>() {
      find_maxima<Cells, kVectors, true>(*this, run);
    });
  });
}

void RunGradients::gather(const PixelRun& run) const {
  with_float32_storage(dtype, [&]<class T>(T) {
    with_steps<AsNumbers<T>>(run.channels, [&]<class Cells, int kVectors>() {
      gather_gradients<Cells, kVectors>(data, run);
    });
  });
}

POOLKIT_SIMD_END
