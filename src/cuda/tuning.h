// Sizes that change the speed of the CUDA kernels and not their forward results. They are worked
// out from the H100's published figures; none has been measured.
#pragma once

#include <cstdint>

namespace poolkit::cuda::tuning {

inline constexpr int kThreads = 256;

/// Blocks that must fit on a multiprocessor, which allows a thread 128 registers. Without a stated
/// bound, the assembler spills to reach a higher occupancy.
inline constexpr int kLeastResidentBlocks = 2;

/// Blocks that keep 132 multiprocessors busy. Below it, work is cut finer.
inline constexpr int64_t kFullGrid = 132 * 4;

/// The channels of a tile: at most what gives a warp one float32 cell, and at least one cache line
/// unless shared memory is short.
inline constexpr int kMostTileChannels = 128;
inline constexpr int kLeastTilePacks = 8;

/// Bins in a patch. A forward block holds the patch's results; a backward block, its weights.
inline constexpr int kForwardPatchRows = 8;
inline constexpr int kBackwardPatchRows = 16;
inline constexpr int kPatchColumns = 16;

/// Samples of a patch along one axis that are kept in shared memory. More are computed in place.
inline constexpr int kTabulatedSamples = 256;

/// The side of a tile of a gradient map. It grows while the channels alone give too little work.
inline constexpr int kLeastGradientSide = 8;
inline constexpr int kMostGradientSide = 32;
inline constexpr int kGradientTilePacks = 4 * kThreads;

/// A tile that many patches touch is split between blocks. There are at most so many such blocks,
/// each with a tile in the workspace, and a part has no fewer patches than it is worth a block for.
inline constexpr int64_t kMostParts = 2 * kFullGrid;
inline constexpr int64_t kLeastPatchesPerPart = 8;
/// Splitting takes three more launches, which fewer patches than this do not repay.
inline constexpr int64_t kLeastPatchesToSplit = 32;

/// A planar map is copied to channels-last if each cell will be read about this often: a scattered
/// read costs about a quarter of what copying a cell does.
inline constexpr int64_t kReadsWorthCopy = 4;
/// What stands in for the sizes of the boxes, which a plan cannot see.
inline constexpr int64_t kTypicalSamplingRatio = 2;
inline constexpr int64_t kTypicalCellsPerBin = 9;

/// A tile of that copy.
inline constexpr int kCopyColumns = 32;
inline constexpr int kCopyCells = 64;

/// Rows and columns are pooled in two launches if that divides the reads by this much.
inline constexpr double kGainWorthTwoPasses = 2.4;

/// Where the spans of neighbouring threads start more cells apart than this, their reads no longer
/// coalesce, and threads share the reading of each span instead.
inline constexpr int64_t kMostCellsApart = 4;
/// The terms that a block stages in shared memory for that.
inline constexpr int kStagedTerms = 6 * 1024;
/// A span is not shared out so far that a thread has fewer cells than this.
inline constexpr int64_t kLeastCellsPerThread = 4;

/// A pairwise sum is cut into parts for more threads down to this length. The stack of the longest
/// part fills shared memory.
inline constexpr int64_t kShortestPart = 32;
inline constexpr int64_t kLongestPart = 8 << 10;
/// The gradient of an average is summed an axis at a time if a cell has more windows than this.
inline constexpr int64_t kMostTermsInOneGradientPass = 32;

}  // namespace poolkit::cuda::tuning
