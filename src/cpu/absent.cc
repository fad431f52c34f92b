// Stands in for the SIMD targets that are not built, so the planners are the same in every build.
#include "cpu/dispatch.h"
#include "geometry/problems.h"

// clang-format off
namespace poolkit::cpu {
#ifndef POOLKIT_HAS_AVX512
namespace avx512 { POOLKIT_FOR_EACH_PROBLEM(POOLKIT_DECLINE) }
#endif
#ifndef POOLKIT_HAS_AVX2
namespace avx2 { POOLKIT_FOR_EACH_PROBLEM(POOLKIT_DECLINE) }
#endif
#ifndef POOLKIT_HAS_SSE4
namespace sse4 { POOLKIT_FOR_EACH_PROBLEM(POOLKIT_DECLINE) }
#endif
#ifndef POOLKIT_HAS_NEON
namespace neon { POOLKIT_FOR_EACH_PROBLEM(POOLKIT_DECLINE) }
#endif
}  // namespace poolkit::cpu
// clang-format on
