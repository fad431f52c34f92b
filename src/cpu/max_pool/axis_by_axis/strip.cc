#include "cpu/max_pool/axis_by_axis/strip.h"

#include <algorithm>

#include "core/element.h"
#include "cpu/simd/hints.h"
#include "cpu/simd/maximum_rule.h"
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

  // One maximum of each line.
  struct Row {
    Lane* values;
    Cell* cells;

    HWY_INLINE Row operator[](int64_t i) const { return {values + i * kPitch, cells + i * kPitch}; }

    HWY_INLINE void take(Row earlier, Row later) const {
      for (int64_t i = 0; i < kPitch; i += hn::MaxLanes(D())) {
        const auto best = hn::LoadU(D(), earlier.values + i);
        const auto value = hn::LoadU(D(), later.values + i);
        const auto wins = replaces(value, best);
        hn::StoreU(hn::IfThenElse(wins, value, best), D(), values + i);
        if constexpr (!kIndexed) continue;
        hn::StoreU(hn::IfThenElse(hn::RebindMask(DI(), wins), hn::LoadU(DI(), later.cells + i),
                                  hn::LoadU(DI(), earlier.cells + i)),
                   DI(), cells + i);
      }
    }
  };

 public:
  static void pool(const Strip& strip) {
    const WindowAxis axis = strip.axis;
    auto* const lanes = reinterpret_cast<Lane*>(strip.scratch);
    const Row to_end{lanes, reinterpret_cast<Cell*>(lanes + (kIndexed ? 2 * axis.in * kPitch : 0))};
    const Row from_start = to_end[axis.in];
    load_lines(strip.from, to_end.values, kPitch);
    if constexpr (kIndexed) load_cells(strip.from_cells, to_end.cells);

    // With dilation, a block interleaves that many sequences of taps.
    const int64_t step = axis.dilation;
    const int64_t block = axis.kernel * step;
    for (int64_t begin = 0; begin < axis.in; begin += block) {
      const int64_t end = std::min(begin + block, axis.in);
      for (int64_t i = begin; i < end; ++i) {
        from_start[i].take(i - step < begin ? to_end[i] : from_start[i - step], to_end[i]);
      }
      for (int64_t i = end - step - 1; i >= begin; --i) to_end[i].take(to_end[i], to_end[i + step]);
    }

    constexpr int64_t kBatch = 64;
    Lane values[kBatch * kPitch];
    Cell cells[kBatch * kPitch];
    for (int64_t done = 0; done < axis.out; done += kBatch) {
      const int64_t count = std::min(kBatch, axis.out - done);
      for (int64_t i = 0; i < count; ++i) {
        const Row best = Row{values, cells}[i];
        const Range taps = axis.taps(done + i);
        if (taps.empty()) {
          std::fill_n(best.values, kPitch, lowest(strip.dtype));
          std::fill_n(best.cells, kPitch, -1);
          continue;
        }
        // A window that lies in one block holds its start or else its end.
        const int64_t first = axis.cell(done + i, taps.begin);
        const int64_t last = axis.cell(done + i, taps.end - 1);
        const int64_t place = first % block;
        const Row head = place < step ? from_start[last] : to_end[first];
        best.take(head, place + last - first < block ? head : from_start[last]);
      }
      store_lines(values, kPitch, rows_of(strip.to, done, count));
      if constexpr (kIndexed) store_lines(cells, kPitch, rows_of(strip.to_cells, done, count));
    }
  }

 private:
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
