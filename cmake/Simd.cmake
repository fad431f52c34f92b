# Compiles the CPU kernels once for each SIMD target. src/cpu/dispatch.cc picks one at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(default_targets avx512 avx2 sse4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(default_targets neon)
endif()
set(POOLKIT_SIMD_TARGETS "${default_targets}" CACHE STRING
    "SIMD targets to build, or native; with none, every call runs the scalar reference")
set(POOLKIT_KERNEL_FLAGS "" CACHE STRING "More compiler options for the CPU kernels")

# "native" stands for the best target that this machine can run.
if(POOLKIT_SIMD_TARGETS STREQUAL "native")
  include(CheckCXXSourceRuns)
  set(condition_avx512 [[__builtin_cpu_supports("avx512bw")]])
  set(condition_avx2 [[__builtin_cpu_supports("avx2")]])
  set(condition_sse4 [[__builtin_cpu_supports("sse4.2")]])
  set(condition_neon true)
  set(POOLKIT_SIMD_TARGETS "")
  foreach(simd IN LISTS default_targets)
    check_cxx_source_runs("int main() { return !${condition_${simd}}; }" POOLKIT_RUNS_${simd})
    if(POOLKIT_RUNS_${simd})
      set(POOLKIT_SIMD_TARGETS ${simd})
      break()
    endif()
  endforeach()
endif()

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
  # GCC's own AVX-512 intrinsics raise these, and it forgets Highway's pragmas against them when the
  # header is precompiled. The other targets keep them, for the same sources.
  if(simd STREQUAL "avx512" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
endfunction()
