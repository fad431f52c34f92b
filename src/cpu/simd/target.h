// Highway for the one target that this copy of a file is compiled for; see cmake/Simd.cmake.
//
// Code between POOLKIT_SIMD_BEGIN and POOLKIT_SIMD_END may use the target's instructions. They are
// enabled by pragma and not by a compiler flag, or the linker could pick an AVX-512 copy of some
// inline function of the standard library for everyone. So include every header before the first.
#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>

#define POOLKIT_SIMD_BEGIN \
  HWY_BEFORE_NAMESPACE();  \
  namespace poolkit::cpu::POOLKIT_TARGET {
#define POOLKIT_SIMD_END \
  }                      \
  HWY_AFTER_NAMESPACE();

POOLKIT_SIMD_BEGIN

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using OneLane = hn::CappedTag<float, 1>;
using FloatVec = hn::Vec<Floats>;
using IntVec = hn::Vec<Ints>;

/// float32 lanes in a vector: 4, 8 or 16. Every target has a fixed width.
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

POOLKIT_SIMD_END
