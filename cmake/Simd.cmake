# Compiles the CPU kernels once for each SIMD target. src/cpu/dispatch.cc picks one at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(default_targets avx512 avx2 sse4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(default_targets neon)
endif()
set(POOLKIT_SIMD_TARGETS "${default_targets}" CACHE STRING
    "SIMD targets to build; with none, every call runs the scalar reference")

set(highway_target_avx512 HWY_BASELINE_TARGETS=HWY_AVX3)
set(highway_target_avx2 HWY_BASELINE_TARGETS=HWY_AVX2)
set(highway_target_sse4 HWY_BASELINE_TARGETS=HWY_SSE4)
set(highway_target_neon)  # It is the baseline of the architecture.

# poolkit_use_simd(<target> <simd target>) lets a target's sources include cpu/simd/target.h.
function(poolkit_use_simd target simd)
  poolkit_find_highway()
  target_include_directories(${target} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE
    POOLKIT_TARGET=${simd} POOLKIT_TARGET_NAME="${simd}" ${highway_target_${simd}}
    HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
    HWY_IS_DEBUG_BUILD=0)  # Highway's assertions would need its library.
  # GCC's remark on vector arguments concerns functions that are always inlined.
  # clang's on a SIMD region concerns headers that declare no function.
  target_compile_options(${target} PRIVATE
    -Wno-psabi $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pragma-clang-attribute>)
endfunction()
