// Averages the bins of one box over one block of channels, a list of samples at a time. The cells
// come from packed rows, from the tensor itself, or from a patch that is copied for the purpose.
#pragma once

#include <cstdint>
#include <optional>

#include "core/arena.h"
#include "cpu/roi/packed_rows.h"
#include "cpu/roi_align/listed/sample_list.h"

POOLKIT_SIMD_BEGIN

/// Empirical: where samples are further apart, reading them in place beats copying what lies
/// between.
inline constexpr int64_t kMostCellsPerSample = 6;

template <size_t N>
struct PoolJob {
  const SampledBox<N>& box;
  Ranges<N> bins;
  const void* map;
  BlockOfTensor source;
  void* out;
  BlockOfTensor result;
  /// If it is given, it has packed all that the box touches.
  const PackedRows* rows = nullptr;
};

template <size_t N>
class BoxPooler {
 public:
  /// For blocks of up to `width` floats a cell.
  BoxPooler(const Regions& regions, int64_t width, int slots, Arena& arena);

  void pool(int slot, const PoolJob<N>& job) const;

 private:
  class Run;

  int64_t depth_;
  int64_t patch_floats_ = 0;
  PerSlot<float> patches_, tiles_;
  PerSlot<SampleList<N>> lists_;
};

extern template class BoxPooler<2>;
extern template class BoxPooler<3>;

POOLKIT_SIMD_END
