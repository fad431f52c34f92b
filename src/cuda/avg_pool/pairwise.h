// One pass of passes.h: a thread sums one part of a span for a pack of channels.
#pragma once

#include <bit>

#include "cuda/avg_pool/passes.h"
#include "cuda/avg_pool/table.h"
#include "cuda/device/shared.h"
#include "cuda/window/sweep.h"

namespace poolkit::cuda {

/// What a pass does besides adding.
struct PassDuties {
  bool weighs;   ///< Its terms, as the first of a gradient.
  bool divides;  ///< Its sums, as the last of an average.
  DType result_dtype;
};

template <class V>
class SumPairwise {
  using Offset = typename V::Offset;
  using Real = typename V::Real;
  using Reals = typename V::Reals;

 public:
  SumPairwise(const Pass& pass, PassDuties duties, const AverageTableFor<V>& table,
              const void* from, void* to)
      : duties_(duties),
        table_(table),
        entries_(pass.axis == &Extents::d   ? table.d()
                 : pass.axis == &Extents::h ? table.h()
                                            : table.w()),
        along_{0, 0, pass.axis == &Extents::d, pass.axis == &Extents::h, pass.axis == &Extents::w},
        regular_terms_(static_cast<Offset>(pass.regular_terms)),
        step_(static_cast<Offset>(pass.step)),
        part_length_(static_cast<Offset>(pass.part_length)),
        parts_(pass.parts),
        sweep_(pass.to.extents, (duties.weighs ? pass.to : pass.from).is_channels_last()),
        from_(from, pass.from),
        to_(to, pass.to, size_of(duties.result_dtype)) {
    const auto leaves = static_cast<uint32_t>(ceil_div(pass.part_length, kLeaf));
    stack_ = shared_.take<Reals>(static_cast<int>(std::bit_width(leaves)) * tuning::kThreads);
  }

  Grid grid() const { return {sweep_.grid().blocks, shared_.size()}; }

  POOLKIT_DEVICE void operator()(int64_t block) const {
    sweep_.run(block, [&](const Axes<Offset>& at, int thread) {
      Offset result = along_.dot(at);
      const Offset skipped = parts_.peel(result) * part_length_;
      Run<Offset> run{result * regular_terms_, regular_terms_};
      if (regular_terms_ == 0) run = read_global(&entries_[result].run);
      Reals sums{};
      if (skipped < run.count) {
        sums = sum(at, {run.first + skipped * step_, std::min(run.count - skipped, part_length_)},
                   thread);
      }
      to_.store(at, duties_.divides ? table_.averages(sums, at) : sums, duties_.result_dtype);
    });
  }

 private:
  /// Sums that are stored in a type known only at run time.
  struct Results : PackedTensor<V::kLanes, Offset, /*kAlongRows=*/false> {
    using PackedTensor<V::kLanes, Offset, false>::PackedTensor;

    POOLKIT_DEVICE void store(const Axes<Offset>& at, const Reals& sums, DType dtype) const {
      if constexpr (std::is_same_v<Real, float>) {
        if (dtype == DType::kFloat16) return store_as<Float16>(at, sums);
        if (dtype == DType::kBFloat16) return store_as<BFloat16>(at, sums);
      }
      store_as<Real>(at, sums);
    }

    template <class T>
    POOLKIT_DEVICE void store_as(const Axes<Offset>& at, const Reals& sums) const {
      this->template cursor<T>(at).store(to_elements<T>(sums));
    }
  };

  POOLKIT_DEVICE static Reals plus(Reals a, const Reals& b) {
    for (int lane = 0; lane < V::kLanes; ++lane) a[lane] += b[lane];
    return a;
  }

  /// The weight that the other two axes give to every term.
  POOLKIT_DEVICE Real weight_across(const Axes<Offset>& at) const {
    const auto weight = [](Offset is_summed, const auto* entry) {
      return is_summed != 0 ? 1 : read_global(&entry->factor);
    };
    return weight(along_.d, table_.d() + at.d) * weight(along_.h, table_.h() + at.h) *
           weight(along_.w, table_.w() + at.w);
  }

  /// Leaves are counted in binary, and the stack has a subtree's sum for each bit that is set.
  POOLKIT_DEVICE Reals sum(const Axes<Offset>& at, Run<Offset> run, int thread) const {
    const auto slot = [&](int level) { return level * tuning::kThreads + thread; };
    const Real across = duties_.weighs ? weight_across(at) : 1;
    const Offset stride = from_.strides().dot(along_);
    const Axes<Offset> line{at.n, at.c, along_.d != 0 ? 0 : at.d, along_.h != 0 ? 0 : at.h,
                            along_.w != 0 ? 0 : at.w};
    int leaves = 0;
    from_.at(line).with_loader([&](const auto& load) {
      POOLKIT_NO_UNROLL
      for (; leaves * kLeaf < run.count; ++leaves) {
        Reals terms[kLeaf] = {};
        POOLKIT_UNROLL
        for (int i = 0; i < kLeaf; ++i) {
          if (leaves * kLeaf + i >= run.count) continue;
          const Offset cell = run.first + (leaves * kLeaf + i) * step_;
          const typename V::Elements elements = load(cell * stride);
          const Real weight = duties_.weighs ? across * read_global(&entries_[cell].factor) : 1;
          for (int lane = 0; lane < V::kLanes; ++lane)
            terms[i][lane] = weight * to_real(elements[lane]);
        }
        Reals subtree = plus(plus(plus(terms[0], terms[1]), plus(terms[2], terms[3])),
                             plus(plus(terms[4], terms[5]), plus(terms[6], terms[7])));
        int level = 0;
        for (; (leaves >> level & 1) != 0; ++level)
          subtree = plus(stack_.get(slot(level)), subtree);
        stack_.set(slot(level), subtree);
      }
    });
    Reals total{};
    for (int level = 0; leaves >> level != 0; ++level) {
      if ((leaves >> level & 1) != 0) total = plus(stack_.get(slot(level)), total);
    }
    return total;
  }

  PassDuties duties_;
  AverageTableFor<V> table_;
  const AverageEntry<Offset, Real>* entries_;
  Axes<Offset> along_;  // 1 on the axis that is summed.
  Offset regular_terms_, step_, part_length_;
  Divisor<Offset> parts_;
  Sweep<Offset, V::kLanes> sweep_;
  View<V> from_;
  Results to_;
  SharedArena shared_;
  Shared<Reals> stack_;
};

}  // namespace poolkit::cuda
