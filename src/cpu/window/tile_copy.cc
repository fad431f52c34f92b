#include "cpu/window/tile_copy.h"

#include <algorithm>
#include <utility>

#include "core/element.h"
#include "cpu/simd/indices.h"
#include "cpu/simd/matrix.h"

POOLKIT_SIMD_BEGIN
namespace {

void store_matrices(decltype(store_matrix)& store, const float* scratch, const Tile& tile,
                    const TileLayout& layout, void* tensor) {
  for_each_matrix(tile, layout, tile.dense_strides(layout.lanes),
                  [&](const StridedMatrix& matrix, int64_t offset, int64_t pitch) {
                    store(scratch + offset, pitch, tensor, matrix);
                  });
}

template <class Index>
void load_index_matrix(const void* tensor, const StridedMatrix matrix, int32_t* to, int64_t pitch) {
  const Ints di;
  const int64_t last = matrix.columns - kLanes;
  const Index* from = static_cast<const Index*>(tensor) + matrix.offset;
  for (int64_t row = 0; row < matrix.rows; ++row, from += matrix.row_stride, to += pitch) {
    if (matrix.column_stride == 1 && last >= 0) {
      for (int64_t i = 0; i < last; i += kLanes) hn::StoreU(load_indices(di, from + i), di, to + i);
      hn::StoreU(load_indices(di, from + last), di, to + last);
    } else {
      for (int64_t i = 0; i < matrix.columns; ++i) {
        to[i] = static_cast<int32_t>(static_cast<Index>(from[i * matrix.column_stride] + 1)) - 1;
      }
    }
  }
}

// The index of element i is origin + i * step + offsets[i].
template <class Index>
HWY_INLINE void store_run(const int32_t* offsets, int64_t count, int64_t origin, int64_t step,
                          Index* to, int64_t stride) {
  if (stride != 1 || count < kLanes) {
    for (int64_t i = 0; i < count; ++i) {
      to[i * stride] = static_cast<Index>(offsets[i] < 0 ? -1 : origin + i * step + offsets[i]);
    }
    return;
  }
  const Ints di;
  const auto lane_origins = hn::Mul(hn::Iota(di, 0), hn::Set(di, static_cast<int32_t>(step)));
  const auto store_from = [&](int64_t i) HWY_ATTR {
    const auto offset = hn::LoadU(di, offsets + i);
    const auto origins =
        hn::Add(lane_origins, hn::Set(di, static_cast<int32_t>(origin + i * step)));
    store_indices(di, hn::Or(hn::Add(origins, offset), hn::BroadcastSignBit(offset)), to + i);
  };
  for (int64_t i = 0; i < count - kLanes; i += kLanes) store_from(i);
  store_from(count - kLanes);
}

// Indices within a window or a plane: the tile's first window starts at `origin`, and each step
// along an axis of the tile moves that by `steps`.
template <class Index>
void store_local(const int32_t* offsets, const Tile& tile, int64_t origin, const Triple& steps,
                 const TileLayout& layout, void* tensor) {
  const Strides& strides = layout.strides;
  Index* const first = static_cast<Index*>(tensor) + tile.offset_in(strides);
  const Triple pitch = in_memory_order(layout.lanes, strides.c, strides.h, strides.w);
  auto [outer, inner, run] = tile.extent(layout.lanes);
  const auto carries_on = [&, &run = run](int axis) {
    return pitch[axis] == run * pitch[2] && steps[axis] == run * steps[2];
  };
  if (carries_on(1)) run *= std::exchange(inner, 1);
  if (inner == 1 && carries_on(0)) run *= std::exchange(outer, 1);
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j, offsets += run) {
      store_run(offsets, run, origin + i * steps[0] + j * steps[1], steps[2],
                first + i * pitch[0] + j * pitch[1], pitch[2]);
    }
  }
}

// ONNX's indices, which count through the whole tensor, from window indices.
void store_global(const int32_t* taps, const Tile& tile, const Windows& windows, IndexKind kind,
                  const TileLayout& layout, void* tensor) {
  const Strides dense = tile.dense_strides(layout.lanes);
  int64_t* const first = static_cast<int64_t*>(tensor) + tile.offset_in(layout.strides);
  for (int64_t c = 0; c < tile.channels.size(); ++c) {
    const int64_t plane = tile.image * windows.channels + tile.channels.begin + c;
    for (int64_t h = 0; h < tile.rows.size(); ++h) {
      for (int64_t w = 0; w < tile.columns.size(); ++w) {
        const Point window{tile.depth, tile.rows.begin + h, tile.columns.begin + w};
        const int64_t tap = taps[dense.plane(0, c) + dense.cell(h, w)];
        first[layout.strides.plane(0, c) + layout.strides.cell(h, w)] =
            tap < 0 ? -1 : windows.index_of(kind, plane, window, windows.tap_of(tap));
      }
    }
  }
}

// Whole-tensor indices in row-major order are plane indices plus a constant, while they fit.
bool counts_cells(const Windows& windows, IndexKind kind) {
  return kind == IndexKind::kPlane ||
         (kind == IndexKind::kTensor &&
          windows.batch * windows.channels * windows.in_plane() <= INT32_MAX / 2);
}

}  // namespace

void load_tile(const void* tensor, const TileLayout& layout, const Tile& tile, float* scratch,
               const Strides& scratch_strides) {
  for_each_matrix(tile, layout, scratch_strides,
                  [&](const StridedMatrix& matrix, int64_t offset, int64_t pitch) {
                    load_matrix(tensor, matrix, scratch + offset, pitch);
                  });
}

void store_tile(const float* scratch, const Tile& tile, const TileLayout& layout, void* tensor) {
  store_matrices(store_matrix, scratch, tile, layout, tensor);
}

void store_tile_exactly(const float* scratch, const Tile& tile, const TileLayout& layout,
                        void* tensor) {
  store_matrices(store_matrix_exactly, scratch, tile, layout, tensor);
}

void load_index_tile(const void* tensor, const TileLayout& layout, const Tile& tile,
                     int32_t* scratch, const Strides& scratch_strides) {
  const auto load =
      with_index_type(layout.dtype, []<class Index>(Index) { return &load_index_matrix<Index>; });
  for_each_matrix(tile, layout, scratch_strides,
                  [&](const StridedMatrix& matrix, int64_t offset, int64_t pitch) {
                    load(tensor, matrix, scratch + offset, pitch);
                  });
}

Point index_steps(const Windows& windows, IndexKind kind) {
  if (!counts_cells(windows, kind)) {
    return {windows.window_index({.d = 1}), windows.window_index({.h = 1}), 1};
  }
  return {windows.plane_index({.d = windows.d.dilation}),
          windows.plane_index({.h = windows.h.dilation}), windows.w.dilation};
}

bool has_narrow_indices(const Windows& windows) {
  int64_t padded_cells = 1;
  for (const WindowAxis& axis : {windows.d, windows.h, windows.w}) {
    padded_cells = saturating_mul(padded_cells, std::max(axis.in, reach(axis, axis.out)));
  }
  return padded_cells <= kNoIndex / 2;
}

void store_index_tile(const int32_t* offsets, const Tile& tile, const Windows& windows,
                      IndexKind kind, const TileLayout& layout, void* tensor) {
  int64_t origin = 0;
  Triple steps{};
  if (counts_cells(windows, kind)) {
    const int64_t plane = kind == IndexKind::kTensor ? windows.in_plane() : 0;
    origin = windows.index_of(kind, tile.image * windows.channels + tile.channels.begin,
                              {tile.depth, tile.rows.begin, tile.columns.begin}, {});
    steps = in_memory_order(layout.lanes, plane, windows.h.stride * windows.w.in, windows.w.stride);
  } else if (kind != IndexKind::kWindow) {
    return store_global(offsets, tile, windows, kind, layout, tensor);
  }
  const auto store =
      with_index_type(layout.dtype, []<class Index>(Index) { return &store_local<Index>; });
  store(offsets, tile, origin, steps, layout, tensor);
}

POOLKIT_SIMD_END
