#include "cpu/max_pool/axis_by_axis/strip.h"

#include <algorithm>

#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
#include "cpu/window/tile.h"
#include "geometry/maximum.h"

POOLKIT_SIMD_BEGIN
namespace {

template <class Visit>
HWY_INLINE void for_each_element(const StridedMatrix m, int64_t pitch, const Visit& visit) {
  for (int64_t row = 0; row < m.rows; ++row) {
    for (int64_t line = 0; line < m.columns; ++line) {
      visit(m.offset + row * m.row_stride + line * m.column_stride, row * pitch + line);
    }
  }
}

// Lanes of four bytes move in vectors, indices as the bits of floats.
StridedMatrix as_floats(StridedMatrix matrix) {
  if (matrix.dtype == DType::kInt32) matrix.dtype = DType::kFloat32;
  return matrix;
}

template <class Lane>
void load_lines(const Lines& lines, Lane* scratch, int64_t pitch) {
  if constexpr (sizeof(Lane) == 4) {
    load_matrix(lines.tensor, as_floats(lines.matrix), reinterpret_cast<float*>(scratch), pitch);
  } else {
    with_any_type(lines.matrix.dtype, [&]<class T>(T) {
      for_each_element(lines.matrix, pitch, [=, tensor = lines.tensor](int64_t at, int64_t lane) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
        scratch[lane] = static_cast<Lane>(load<T>(tensor, at));
      });
    });
  }
}

template <class Lane>
void store_lines(const Lane* scratch, int64_t pitch, const Lines& lines) {
  if constexpr (sizeof(Lane) == 4) {
    store_matrix_exactly(reinterpret_cast<const float*>(scratch), pitch, lines.tensor,
                         as_floats(lines.matrix));
  } else {
    with_any_type(lines.matrix.dtype, [&]<class T>(T) {
      for_each_element(lines.matrix, pitch, [=, tensor = lines.tensor](int64_t at, int64_t lane) {
        store<T>(tensor, at, static_cast<Wide<T>>(scratch[lane]));
      });
    });
  }
}

template <class Lane, int64_t kPitch, bool kIndexed>
class RunningMaxima {
  using D = hn::CappedTag<Lane, kPitch>;
  using DI = hn::RebindToSigned<D>;
  using Cell = hn::TFromD<DI>;

  static constexpr int64_t kWidth = hn::MaxLanes(D());

  struct Best {
    hn::Vec<D> value;
    hn::Vec<DI> cell;

    HWY_INLINE Best or_else(Best later) const {
      const auto wins = replaces(later.value, value);
      return {hn::IfThenElse(wins, later.value, value),
              hn::IfThenElse(hn::RebindMask(DI(), wins), later.cell, cell)};
    }
  };

  // Rows of kPitch maxima, one for each line.
  struct Rows {
    Lane* values;
    Cell* cells;

    HWY_INLINE Best load(int64_t row, int64_t lane) const {
      const int64_t at = row * kPitch + lane;
      return {hn::LoadU(D(), values + at), kIndexed ? hn::LoadU(DI(), cells + at) : hn::Zero(DI())};
    }
    HWY_INLINE void store(int64_t row, int64_t lane, Best best) const {
      hn::StoreU(best.value, D(), values + row * kPitch + lane);
      if constexpr (kIndexed) hn::StoreU(best.cell, DI(), cells + row * kPitch + lane);
    }
  };

 public:
  static void pool(const Strip& strip) {
    const WindowAxis axis = strip.axis;
    auto* const lanes = reinterpret_cast<Lane*>(strip.scratch);
    // The cells, then the maxima from each to its block's end; and after those, from its start.
    const Rows rows{lanes, reinterpret_cast<Cell*>(lanes + (kIndexed ? 2 * axis.in * kPitch : 0))};
    load_lines(strip.from, rows.values, kPitch);
    if constexpr (kIndexed) load_cells(strip.from_cells, rows.cells);
    const int64_t block = axis.kernel * axis.dilation;
    for (int64_t begin = 0; begin < axis.in; begin += block) {
      // With dilation, a block interleaves that many sequences of taps.
      const int64_t end = std::min(begin + block, axis.in);
      for (int64_t first = begin; first < std::min(begin + axis.dilation, end); ++first) {
        for (int64_t lane = 0; lane < kPitch; lane += kWidth)
          run_both_ways(axis, rows, {first, end}, lane);
      }
    }

    constexpr int64_t kBatch = 64;
    Lane values[kBatch * kPitch];
    Cell cells[kBatch * kPitch];
    const Best none{hn::Set(D(), lowest(strip.dtype)), hn::Set(DI(), -1)};
    int64_t begin = 0;  // Of the block in which a window starts.
    for (int64_t done = 0; done < axis.out; done += kBatch) {
      const int64_t count = std::min(kBatch, axis.out - done);
      for (int64_t i = 0; i < count; ++i) {
        const auto [first, end] = real_cells(axis, done + i);
        while (first >= begin + block && first < end) begin += block;
        // A window that lies in one block holds its start or else its end.
        const int64_t from_start = axis.in + end - 1;
        const int64_t head = first < begin + axis.dilation ? from_start : first;
        const int64_t tail = end <= begin + block ? head : from_start;
        for (int64_t lane = 0; lane < kPitch; lane += kWidth) {
          Rows{values, cells}.store(
              i, lane, first < end ? rows.load(head, lane).or_else(rows.load(tail, lane)) : none);
        }
      }
      if (strip.to.tensor != nullptr) store_lines(values, kPitch, rows_of(strip.to, done, count));
      if constexpr (kIndexed) store_lines(cells, kPitch, rows_of(strip.to_cells, done, count));
    }
  }

 private:
  static HWY_INLINE void run_both_ways(const WindowAxis& axis, Rows rows, Range cells,
                                       int64_t lane) {
    int64_t i = cells.begin;
    Best best = rows.load(i, lane);
    for (; i < cells.end; i += axis.dilation) {
      best = best.or_else(rows.load(i, lane));
      rows.store(axis.in + i, lane, best);
    }
    best = rows.load(i -= axis.dilation, lane);
    for (; i >= cells.begin; i -= axis.dilation) {
      best = rows.load(i, lane).or_else(best);
      rows.store(i, lane, best);
    }
  }

  // From a window's first real cell to its last.
  static HWY_INLINE Range real_cells(const WindowAxis& axis, int64_t window) {
    if (axis.dilation == 1) return cells_under(axis, {window, window + 1});
    const Range taps = axis.taps(window);
    return taps.empty() ? Range{}
                        : Range{axis.cell(window, taps.begin), axis.cell(window, taps.end - 1) + 1};
  }

  static Lane lowest(DType dtype) {
    return with_any_type(dtype, []<class T>(T) { return static_cast<Lane>(kLowest<Wide<T>>); });
  }

  static Lines rows_of(Lines lines, int64_t first, int64_t count) {
    lines.matrix.offset += first * lines.matrix.row_stride;
    lines.matrix.rows = count;
    return lines;
  }

  static void load_cells(const Lines& lines, Cell* cells) {
    if (lines.tensor != nullptr) return load_lines(lines, cells, kPitch);
    StridedMatrix whole_vectors = lines.matrix;
    whole_vectors.columns = kPitch;
    for_each_element(whole_vectors, kPitch,
                     [=](int64_t at, int64_t lane) { cells[lane] = static_cast<Cell>(at); });
  }
};

template <class Lane, int64_t kPitch>
void pool_lanes(const Strip& strip) {
  if (strip.to_cells.tensor != nullptr) return RunningMaxima<Lane, kPitch, true>::pool(strip);
  RunningMaxima<Lane, kPitch, false>::pool(strip);
}

template <class Lane>
void pool_as(const Strip& strip) {
  return strip.pitch == 1 ? pool_lanes<Lane, 1>(strip) : pool_lanes<Lane, kStripLines>(strip);
}

}  // namespace

LaneTypes::LaneTypes(DType dtype)
    : value(widens_to_float32(dtype) ? DType::kFloat32
            : dtype == DType::kInt64 ? DType::kInt64
                                     : DType::kFloat64),
      cell(value == DType::kFloat32 ? DType::kInt32 : DType::kInt64) {}

void pool_strip(const Strip& strip) {
  switch (LaneTypes(strip.dtype).value) {
    case DType::kFloat32: return pool_as<float>(strip);
    case DType::kInt64: return pool_as<int64_t>(strip);
    default: return pool_as<double>(strip);
  }
}

POOLKIT_SIMD_END
