#include "cpu/roi_align/listed/sample_list.h"

#include "cpu/simd/hints.h"

POOLKIT_SIMD_BEGIN
namespace {

// Moves to the next point in row-major order, over the first `axes` axes. False after the last.
template <size_t N>
bool advance(std::array<int64_t, N>& at, const Ranges<N>& ranges, size_t axes) {
  for (size_t a = axes; a-- > 0;) {
    if (++at[a] < ranges[a].end) return true;
    at[a] = ranges[a].begin;
  }
  return false;
}

template <size_t N>
std::array<int64_t, N> first_of(const Ranges<N>& ranges) {
  std::array<int64_t, N> first;
  for (size_t a = 0; a < N; ++a) first[a] = ranges[a].begin;
  return first;
}

HWY_INLINE IntVec ints(int64_t value) { return hn::Set(Ints(), static_cast<int32_t>(value)); }
HWY_INLINE FloatVec floats(float value) { return hn::Set(Floats(), value); }

// In whole vectors.
HWY_INLINE void add(const float* from, float offset, int64_t count, float* to) {
  const Floats d;
  for (int64_t i = 0; i < count; i += kLanes)
    hn::StoreU(hn::Add(hn::LoadU(d, from + i), floats(offset)), d, to + i);
}

// MapAxis::sample_at() in lanes, for the low cell and the high one.
struct AxisLanes {
  std::array<IntVec, 2> cells;
  std::array<FloatVec, 2> weights;
};

// Lanes that are not `on_map` get some cell of `cells`, so that they can be read.
HWY_INLINE AxisLanes sample_at(FloatVec at, hn::Mask<Floats> on_map, MapAxis<float> axis,
                               Range cells) {
  const Floats d;
  const IntVec last = ints(axis.length - 1);
  at = hn::IfThenElse(on_map, hn::Max(at, hn::Zero(d)), floats(static_cast<float>(cells.begin)));
  const IntVec low = hn::Min(hn::ConvertTo(Ints(), at), last);
  const auto is_inside = hn::And(on_map, hn::RebindMask(d, hn::Lt(low, last)));
  const FloatVec fraction = hn::IfThenElseZero(is_inside, hn::Sub(at, hn::ConvertTo(d, low)));
  const IntVec high = hn::Sub(low, hn::BitCast(Ints(), hn::VecFromMask(d, is_inside)));
  return {{low, high}, {hn::Sub(floats(1), fraction), fraction}};
}

}  // namespace

template <size_t N>
void SampleList<N>::fill_positions(const SampledBox<N>& box, const Piece<N>& piece,
                                   const Ranges<N>& tile) {
  const Floats d;
  bins = volume(piece.bins);
  per_bin = volume(piece.samples);
  run_length = piece.bins[N - 1].size();
  // The weights are free until the positions are known. Each store below may pass the end of its
  // run, onto what the next one writes.
  auto* const starts = weights.data();
  auto bin = first_of(piece.bins);
  for (int64_t run = 0; run * run_length < bins; ++run, advance(bin, piece.bins, N - 1)) {
    int64_t place = 0;
    for (size_t a = 0; a < N; ++a) {
      place = place * tile[a].size() + bin[a] - tile[a].begin;
      const SampleLine<float>& line = box.lines[a];
      for (int64_t i = 0; i < run_length; i += kLanes) {
        const FloatVec index = a + 1 < N ? floats(static_cast<float>(bin[a]))
                                         : hn::Iota(d, static_cast<float>(bin[a] + i));
        hn::StoreU(hn::Add(floats(line.start()), hn::Mul(index, floats(line.bin_size()))), d,
                   &starts[a][run * run_length + i]);
      }
    }
    run_places[run] = static_cast<int32_t>(place);
  }
  // One row of samples, which the other rows repeat but for their own offsets.
  const Range columns = piece.samples[N - 1];
  const int64_t row_length = columns.size() * bins;
  auto* const row = &weights[N];
  for (int64_t j = columns.begin, first = 0; j < columns.end; ++j, first += bins) {
    for (size_t a = 0; a + 1 < N; ++a) add(starts[a].data(), 0, bins, &row[a][first]);
    add(starts[N - 1].data(), box.lines[N - 1].offset(j), bins, &row[N - 1][first]);
  }
  auto sample = first_of(piece.samples);
  for (int64_t first = 0; first < count();
       first += row_length, advance(sample, piece.samples, N - 1)) {
    for (size_t a = 0; a < N; ++a) {
      add(row[a].data(), a + 1 < N ? box.lines[a].offset(sample[a]) : 0, row_length,
          &positions[a][first]);
    }
  }
}

template <size_t N>
void SampleList<N>::fill(const SampledBox<N>& box, const Piece<N>& piece, const Ranges<N>& tile,
                         const Ranges<N>& cells, const CellOffsets<N>& offsets) {
  fill_positions(box, piece, tile);
  const Floats d;
  const Ints di;
  // Copies, which the stores below cannot change.
  const auto axes = box.axes;
  const Ranges<N> readable = cells;
  const CellOffsets<N> to = offsets;
  const bool is_rotated = box.rotated != nullptr;
  const RotatedSamples<float> turn = is_rotated ? *box.rotated : RotatedSamples<float>{};
  const int64_t entries = count();

  for (int64_t i = 0; i < entries; i += kLanes) {
    // Without the braces, NEON's vectors would be constructed outside of their target.
    std::array<FloatVec, N> at{};
    for (size_t a = 0; a < N; ++a) at[a] = hn::LoadU(d, &positions[a][i]);
    if (N == 2 && is_rotated) {
      const FloatVec v = at[0];
      const FloatVec u = at[1];
      const FloatVec cosine = floats(turn.cosine);
      const FloatVec sine = floats(turn.sine);
      at[0] = hn::Add(hn::Sub(hn::Mul(v, cosine), hn::Mul(u, sine)), floats(turn.cy));
      at[1] = hn::Add(hn::Add(hn::Mul(v, sine), hn::Mul(u, cosine)), floats(turn.cx));
    }
    auto on_map = hn::FirstN(d, static_cast<size_t>(std::min(entries - i, kLanes)));
    for (size_t a = 0; a < N; ++a) {
      const Interval<float> reach = axes[a].reach();
      on_map = hn::And(
          on_map, hn::And(hn::Ge(at[a], floats(reach.least)), hn::Le(at[a], floats(reach.most))));
    }
    std::array<AxisLanes, N> along{};
    for (size_t a = 0; a < N; ++a) along[a] = sample_at(at[a], on_map, axes[a], readable[a]);
    const auto offset = [&](size_t a, int corner) POOLKIT_INLINE_LAMBDA {
      IntVec index = hn::Sub(along[a].cells[corner], ints(to.origin[a]));
      if (a == 0)
        index = hn::Sub(index, hn::IfThenZeroElse(hn::Lt(index, ints(to.period)), ints(to.period)));
      return hn::Mul(index, ints(to.pitch[a]));
    };

    const AxisLanes& x = along[N - 1];
    const IntVec column = offset(N - 1, 0);
    const IntVec step = hn::IfThenZeroElse(hn::Eq(x.cells[0], x.cells[1]), ints(to.pitch[N - 1]));
    hn::StoreU(hn::IfThenElse(hn::RebindMask(di, on_map), step, ints(kAbsent)), di, &right[i]);
    for (int row = 0; row < kRows; ++row) {
      const int outer = row >> (N - 2);
      IntVec first = hn::Add(offset(0, outer), column);
      FloatVec weight = along[0].weights[outer];
      if constexpr (N == 3) {
        first = hn::Add(first, offset(1, row & 1));
        weight = hn::Mul(weight, along[1].weights[row & 1]);
      } else {
        const IntVec y = along[0].cells[row];
        const auto is_beyond =
            hn::Or(hn::Lt(y, ints(readable[0].begin)), hn::Gt(y, ints(readable[0].end - 1)));
        first = hn::IfThenElse(is_beyond, ints(kAbsent), first);
      }
      hn::StoreU(first, di, &left[row][i]);
      hn::StoreU(hn::Mul(weight, x.weights[0]), d, &weights[2 * row][i]);
      hn::StoreU(hn::Mul(weight, x.weights[1]), d, &weights[2 * row + 1][i]);
    }
  }
}

template struct SampleList<2>;
template struct SampleList<3>;

POOLKIT_SIMD_END
