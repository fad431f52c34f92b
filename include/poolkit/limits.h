// The largest arguments that a plan accepts. Each lies far above real use, and exists so that a
// corrupt value is refused at once instead of running for days.
#pragma once

#include <cstdint>

namespace poolkit {

inline constexpr int kMaxRank = 5;
inline constexpr int kMaxThreads = 1024;
inline constexpr int kMaxPyramidLevels = 8;
inline constexpr int64_t kMaxSamplingRatio = 256;

/// Bins along one axis of a ROI.
inline constexpr int64_t kMaxOutputSize = 1 << 14;

/// Scaled box coordinates, and the sides of a map that boxes are pooled from. Beyond it float32
/// no longer tells neighbouring cells apart.
inline constexpr int64_t kMaxCoordinate = 1 << 24;

/// A kernel size, stride, dilation or pad along one axis.
inline constexpr int64_t kMaxWindowExtent = 1 << 24;

/// The product of the kernel sizes.
inline constexpr int64_t kMaxWindowCells = INT32_MAX;

}  // namespace poolkit
