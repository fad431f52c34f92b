#include "cpu/roi_align/listed/box_pooler.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/roi_align/listed/list_sums.h"

POOLKIT_SIMD_BEGIN
namespace {

// Empirical: half of L2.
constexpr int64_t kMostPatchFloats = 1 << 17;
// Empirical: with more, a patch for each sample costs less than one around them all.
constexpr int64_t kMostPatchCellsPerSample = 48;

// Cells that can be read.
template <size_t N>
struct Source {
  const void* first;
  DType dtype;
  CellOffsets<N> offsets;
  int64_t plane_pitch = 0;
};

void divide(float* sums, int64_t count, float divisor) {
  const Floats d;
  // The reciprocal of a power of two is exact.
  const bool is_power_of_two = (std::bit_cast<uint32_t>(divisor) & 0x7FFFFF) == 0;
  const FloatVec by = hn::Set(d, is_power_of_two ? 1 / divisor : divisor);
  for (int64_t i = 0; divisor != 1 && i < count; i += kLanes) {
    const FloatVec sum = hn::Load(d, sums + i);
    hn::Store(is_power_of_two ? hn::Mul(sum, by) : hn::Div(sum, by), d, sums + i);
  }
}

}  // namespace

// Scratch holds either a plane for each channel, for lanes of samples, or cells of all channels.
template <size_t N>
class BoxPooler<N>::Run {
 public:
  Run(const BoxPooler& pooler, int slot, const PoolJob<N>& job)
      : pooler_(pooler),
        job_(job),
        block_(job.source.block),
        patch_(pooler.patches_[slot]),
        tile_(pooler.tiles_[slot]),
        list_(*pooler.lists_[slot]),
        is_in_planes_(prefers_planes(job)),
        floats_per_cell_(is_in_planes_ ? block_.count : block_.pitch()),
        prefetch_(job.out, job.result, 0) {}

  void pool_tile(const Ranges<N>& bins) {
    const SampledBox<N>& box = job_.box;
    const int64_t floats = volume(bins) * floats_per_cell_;
    std::fill_n(tile_, round_up(floats, kLanes), 0.0F);
    box.for_each_piece(box.piece(bins), [&](const Piece<N>& piece, const Ranges<N>& cells) {
      const std::optional<Source<N>> source = source_for(piece.count(), cells);
      if (!source) return false;
      box.for_each_piece(piece, [&](const Piece<N>& part, const Ranges<N>& under) {
        if (part.count() > list_.kMost) return false;
        list_.fill(box, part, bins, under, source->offsets);
        add_list(*source, volume(bins));
        return true;
      });
      return true;
    });
    divide(tile_, floats, box.divisor);
    store_tile(bins);
  }

 private:
  static bool prefers_planes(const PoolJob<N>& job) {
    const auto& [strides, block] = std::tie(job.source.strides, job.source.block);
    if (job.rows != nullptr) return block.count == 1;
    if (block.count <= 4 && (block.count == 1 || strides.c != 1)) return true;
    if (strides.w != 1) return false;
    const Piece<N> whole = job.box.piece(job.bins);
    // A bin that is far too large for a patch is cut into strips, and tilted ones fill theirs
    // badly.
    const bool has_strips =
        job.box.rotated != nullptr && volume(whole.samples) > 2 * kMostPatchFloats / block.pitch();
    return has_strips || volume(job.box.cells(job.bins)) / kMostCellsPerSample > whole.count();
  }

  void store_tile(const Ranges<N>& bins) const {
    BlockOfTensor result = job_.result;
    const int64_t pitch = is_in_planes_ ? 1 : block_.pitch();
    for (int64_t c = 0; c < (is_in_planes_ ? block_.count : 1); ++c) {
      if (is_in_planes_) result.block = {block_.first + c, 1};
      for_each_matrix(result, bins, [&](const StridedMatrix& matrix, int64_t bin) {
        store_matrix(tile_ + c * volume(bins) + bin * pitch, pitch, job_.out, matrix);
      });
    }
  }

  std::optional<Source<N>> source_for(int64_t samples, const Ranges<N>& cells) const {
    if (job_.rows != nullptr) return packed_rows(cells);
    const int64_t count = volume(cells);
    const bool fits = saturating_mul(count, floats_per_cell_) <= pooler_.patch_floats_;
    // Empirical: cells that are read often repay a copy that is aligned, dense and widened.
    const int64_t most_to_copy = job_.source.dtype == DType::kFloat32 ? samples / 2 : 2 * samples;
    const bool is_worth_a_copy =
        !is_in_planes_ && block_.pitch() > FewChannels::kPitch && count <= most_to_copy;
    if (!is_worth_a_copy) {
      if (const auto source = in_place(cells)) return source;
    }
    if (!fits || count / kMostPatchCellsPerSample > samples) return {};
    return copy_patch(cells);
  }

  Source<N> packed_rows(const Ranges<N>& cells) const {
    const RowRing ring = job_.rows->ring();
    return {ring.cells, DType::kFloat32,
            CellOffsets<N>::of_ring(ring, cells[0].begin, block_.pitch())};
  }

  // Whole vectors are read, so they must end within the image.
  std::optional<Source<N>> in_place(const Ranges<N>& cells) const {
    const BlockOfTensor& map = job_.source;
    const Strides& strides = map.strides;
    if ((is_in_planes_ ? strides.w : strides.c) != 1 ||
        std::min({strides.c, strides.d, strides.h, strides.w}) < 0)
      return {};
    const std::array<int64_t, 3> steps{strides.d, strides.h, strides.w};
    const std::array<int64_t, 3> lengths{pooler_.depth_, map.height, map.width};
    Source<N> source{job_.map, map.dtype, {}, strides.c};
    int64_t first = strides.plane(map.image, block_.first);
    int64_t span = 0;
    int64_t spare = 0;
    for (size_t a = 0; a < N; ++a) {
      const int64_t step = steps[a + 3 - N];
      first += cells[a].begin * step;
      span += (cells[a].size() - 1) * step;
      spare += (lengths[a + 3 - N] - cells[a].end) * step;
      source.offsets.origin[a] = static_cast<int32_t>(cells[a].begin);
      source.offsets.pitch[a] = static_cast<int32_t>(cells[a].size() > 1 ? step : 0);
    }
    if (span > INT32_MAX || spare < (is_in_planes_ ? 3 : block_.pitch() - block_.count)) return {};
    source.first = static_cast<const char*>(job_.map) + first * size_of(map.dtype);
    return source;
  }

  // Each channel's part of one slice. They are too short for the hardware to fetch ahead.
  void copy_planes(BlockOfTensor map, const Ranges<N>& cells, float* to,
                   int64_t plane_pitch) const {
    const Range rows = cells[N - 2];
    const Range columns = cells[N - 1];
    const Strides& strides = map.strides;
    const int64_t size = size_of(map.dtype);
    StridedMatrix plane{map.dtype,   map.cells(rows.begin, columns).offset,
                        rows.size(), columns.size(),
                        strides.h,   strides.w};
    for (int64_t c = 0; c < block_.count; ++c, plane.offset += strides.c, to += plane_pitch) {
      const int64_t next =
          plane.offset + (c + 1 < block_.count ? strides.c : strides.d - c * strides.c);
      for (int64_t y = 0; y < plane.rows; ++y) {
        prefetch(job_.map, (next + y * strides.h) * size);
        prefetch(job_.map, (next + y * strides.h + plane.columns - 1) * size);
      }
      load_matrix(job_.map, plane, to, plane.columns);
    }
  }

  // Planes often lie a power of two apart, and so in one cache set. They are therefore copied one
  // at a time, and interleaved afterwards.
  void copy_cells(const Ranges<N>& cells) const {
    BlockOfTensor map = job_.source;
    const Range slices = N == 3 ? cells[0] : Range{0, 1};
    const int64_t area = cells[N - 2].size() * cells[N - 1].size();
    for (map.slice = slices.begin; map.slice < slices.end; ++map.slice) {
      const int64_t done = (map.slice - slices.begin) * area;
      float* const to = patch_ + done * block_.pitch();
      if (is_in_planes_) {
        copy_planes(map, cells, patch_ + done, volume(cells));
      } else if (map.strides.w == 1 && map.strides.c != 1) {
        float* const planes = patch_ + pooler_.patch_floats_;
        copy_planes(map, cells, planes, area);
        load_cells(planes, {DType::kFloat32, 0, area, block_.count, 1, area}, to, block_.pitch());
      } else {
        map.load(job_.map, cells[N - 2], cells[N - 1], to);
      }
    }
  }

  Source<N> copy_patch(const Ranges<N>& cells) const {
    copy_cells(cells);
    Source<N> source{patch_, DType::kFloat32, {}, volume(cells)};
    int64_t step = is_in_planes_ ? 1 : block_.pitch();
    for (size_t a = N; a-- > 0; step *= cells[a].size()) {
      source.offsets.origin[a] = static_cast<int32_t>(cells[a].begin);
      source.offsets.pitch[a] = static_cast<int32_t>(step);
    }
    return source;
  }

  void add_list(const Source<N>& source, int64_t tile_bins) {
    with_float32_or_bytes(source.dtype, [&]<class T>(T) {
      const T* const first = static_cast<const T*>(source.first);
      const int64_t pitch = block_.pitch();
      const auto add_cells = [&]<class Shape>(Shape) {
        for (int64_t c = 0; c < pitch; c += Shape::kPitch) {
          add_in_channel_lanes<Shape>(list_, first + c, prefetch_, tile_ + c, pitch);
        }
      };
      if (is_in_planes_) {
        for (int64_t c = 0; c < block_.count; ++c) {
          add_in_sample_lanes(list_, first + c * source.plane_pitch, tile_ + c * tile_bins);
        }
      } else if (pitch == FewChannels::kPitch) {
        add_cells(FewChannels());
      } else if constexpr (std::is_same_v<T, float>) {
        with_cell_shape<kRoiAlignBlock>(pitch, add_cells);
      } else {
        add_cells(CellShape<Floats, 1>());
      }
    });
  }

  const BoxPooler& pooler_;
  const PoolJob<N>& job_;
  ChannelBlock block_;
  float* patch_;
  float* tile_;
  SampleList<N>& list_;
  bool is_in_planes_;
  int64_t floats_per_cell_;
  BinPrefetch prefetch_;
};

template <size_t N>
BoxPooler<N>::BoxPooler(const Regions& regions, int64_t width, int slots, Arena& arena)
    : depth_(regions.depth) {
  for (const FeatureMap& map : std::span(regions.maps, regions.level_count)) {
    const int64_t floats = saturating_mul(map.height * map.width, depth_ * width);
    patch_floats_ = std::clamp(floats, patch_floats_, kMostPatchFloats);
  }
  patches_ = arena.take_per_slot<float>(slots, 2 * patch_floats_ + kLanes);
  tiles_ = arena.take_per_slot<float>(
      slots, std::min(volume(all_bins<N>(regions)), kTileBins) * width + kLanes);
  lists_ = arena.take_per_slot<SampleList<N>>(slots, 1);
}

template <size_t N>
void BoxPooler<N>::pool(int slot, const PoolJob<N>& job) const {
  Run run(*this, slot, job);
  for_each_tile(job.bins, [&](const Ranges<N>& bins) { run.pool_tile(bins); });
}

template class BoxPooler<2>;
template class BoxPooler<3>;

POOLKIT_SIMD_END
