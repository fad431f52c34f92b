#include "cpu/avg_pool/pairwise/sliding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/avg_pool/pairwise/sums.h"
#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

constexpr int64_t kBase = 4;
// The last digit may be this large, which saves a pass.
constexpr int64_t kMostBlocks = 7;

// Empirical: to the next stretch of a tensor's rows.
constexpr int64_t kLookAhead = 512;

struct Lines {
  const float* from;
  float* to;
  int64_t count, length;
  int64_t from_pitch, to_pitch, block_pitch;
};

// Sums kBlocks, and after them with kAdds what `to` holds. The last vector of a line overlaps the
// one before it, so it is summed before that is written.
template <class D, int64_t kBlocks, bool kAdds>
HWY_INLINE void fold_with(D d, Lines lines) {
  const int64_t last = lines.length - hn::MaxLanes(d);
  for (; lines.count > 0;
       --lines.count, lines.from += lines.from_pitch, lines.to += lines.to_pitch) {
    const auto sum_at = [&](int64_t i) POOLKIT_INLINE_LAMBDA {
      const float* const first = in_register(lines.from + i);
      prefetch(first, kLookAhead);
      int64_t block = 0;
      return tree<kBlocks + kAdds>([&]() POOLKIT_INLINE_LAMBDA {
        return hn::LoadU(d, block < kBlocks ? first + block++ * lines.block_pitch : lines.to + i);
      });
    };
    const auto tail = sum_at(last);
    for (int64_t i = 0; i < last; i += hn::MaxLanes(d)) hn::StoreU(sum_at(i), d, lines.to + i);
    hn::StoreU(tail, d, lines.to + last);
  }
}

template <int64_t kBlocks, bool kAdds>
void fold_blocks(const Lines& lines) {
  lines.length >= kLanes ? fold_with<Floats, kBlocks, kAdds>({}, lines)
                         : fold_with<OneLane, kBlocks, kAdds>({}, lines);
}

HWY_INLINE void fold(Lines lines, int64_t blocks, bool adds) {
  static constexpr auto kFolds = []<size_t... I>(std::index_sequence<I...>) {
    return std::array{fold_blocks<I / 2 + 1, I % 2 == 1>...};
  }
  (std::make_index_sequence<2 * kMostBlocks>());
  if (lines.from_pitch == lines.length && lines.to_pitch == lines.length)
    lines.length *= std::exchange(lines.count, 1);
  kFolds[2 * (blocks - 1) + (adds ? 1 : 0)](lines);
}

}  // namespace

int64_t SlidingSpans::longest() const {
  int64_t most = 0;
  for (int64_t i = 0; i < count; ++i) most = std::max(most, spans[i].count);
  return most;
}

bool SlidingSpans::repay_sharing() const {
  const int64_t terms = longest();
  return (terms - std::min<int64_t>(terms / kBase, 8) - 4) * count > 5 * cells.size();
}

void slide_sums(const SlidingSpans& all, int64_t length, const float* cells, int64_t cell_pitch,
                float* sums, int64_t sum_pitch, float* scratch) {
  const Span* const spans = all.spans;
  const int64_t longest = all.longest();
  for (int shift = 0;; shift += 2) {
    const int64_t block = int64_t{1} << shift, block_pitch = block * all.step * cell_pitch;
    const bool is_last = longest >> shift <= kMostBlocks;
    for (int64_t i = 0, run = 1; i < all.count; i += run) {
      const auto [first, terms] = spans[i];
      for (run = 1; i + run < all.count && spans[i + run] == Span{first + run, terms};) ++run;
      for (int64_t j = i; terms == 0 && is_last && j < i + run; ++j)
        std::fill_n(sums + j * sum_pitch, length, 0.0F);
      const int64_t blocks = is_last ? terms >> shift : (terms >> shift) % kBase;
      if (blocks == 0) continue;
      const float* const from = cells + (first - all.cells.begin) * cell_pitch +
                                ((terms >> shift) - blocks) * block_pitch;
      fold({from, sums + i * sum_pitch, run, length, cell_pitch, sum_pitch, block_pitch}, blocks,
           (terms & (block - 1)) != 0);
    }
    if (is_last) return;
    const int64_t starts = all.cells.size() - (kBase * block - 1) * all.step;
    fold({cells, scratch, starts, length, cell_pitch, length, block_pitch}, kBase, false);
    cells = scratch;
    cell_pitch = length;
  }
}

POOLKIT_SIMD_END
