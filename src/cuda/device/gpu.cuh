// All that the kernels use of CUDA.
//
// A kernel is a function object, called with the number of a block. Its body is a series of phases,
// each a lambda that takes the number of a thread. Code between phases is the same for every thread
// of the block and writes no memory; a phase changes no variable outside itself. A launch never
// reads what it writes in global memory. These rules let a host run the same source.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "core/element.h"
#include "core/fail.h"
#include "cuda/tuning.h"
#include "geometry/maximum.h"

#define POOLKIT_DEVICE __device__ __forceinline__
/// For loops whose length is known only at run time, which nvcc would unroll four times at a
/// high cost in registers.
#define POOLKIT_NO_UNROLL _Pragma("unroll 1")
#define POOLKIT_UNROLL_TWICE _Pragma("unroll 2")
/// For loops over an array that must live in registers.
#define POOLKIT_UNROLL _Pragma("unroll")

namespace poolkit::cuda {

/// A phase that ends with a barrier.
template <class Body>
POOLKIT_DEVICE void phase(const Body& body) {
  body(static_cast<int>(threadIdx.x));
  __syncthreads();
}

template <class Body>
POOLKIT_DEVICE void last_phase(const Body& body) {
  body(static_cast<int>(threadIdx.x));
}

/// An invariant that only the emulator checks.
POOLKIT_DEVICE void expect(bool /*holds*/, const char* /*otherwise*/) {}

/// A T as the widest words that its alignment allows. Left to itself, the compiler may move a
/// vector of 16-bit elements piece by piece.
template <class T>
struct Words {
  using Word = std::conditional_t<
      alignof(T) >= 16, uint4,
      std::conditional_t<
          alignof(T) == 8, uint2,
          std::conditional_t<alignof(T) == 4, uint32_t,
                             std::conditional_t<alignof(T) == 2, uint16_t, uint8_t>>>>;
  static constexpr int kCount = sizeof(T) / sizeof(Word);
  Word words[kCount];
};

/// Hides how an address was formed. nvcc would otherwise form it anew for each offset from it, with
/// four instructions in place of one.
template <class T>
POOLKIT_DEVICE const T* pinned(const T* address) {
  asm("" : "+l"(address));
  return address;
}

template <class T>
POOLKIT_DEVICE T read_global(const T* address) {
  Words<T> value;
  for (int i = 0; i < Words<T>::kCount; ++i) {
    value.words[i] = __ldg(reinterpret_cast<const typename Words<T>::Word*>(address) + i);
  }
  return bits_as<T>(value);
}

template <class T>
POOLKIT_DEVICE void write_global(T* address, const T& value) {
  *reinterpret_cast<Words<T>*>(address) = bits_as<Words<T>>(value);
}

/// The only atomic operation. A maximum of integers does not depend on the order of the threads.
template <class Int>
POOLKIT_DEVICE void raise_global(Int* address, Int value) {
  using Native = std::conditional_t<sizeof(Int) == 4, int, long long>;
  atomicMax(reinterpret_cast<Native*>(address), static_cast<Native>(value));
}

template <class T>
POOLKIT_DEVICE T& shared_at(int byte) {
  extern __shared__ uint4 shared_memory[];
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(shared_memory) + byte);
}

template <class T>
POOLKIT_DEVICE T read_shared(int byte) {
  return shared_at<T>(byte);
}

template <class T>
POOLKIT_DEVICE void write_shared(int byte, const T& value) {
  shared_at<T>(byte) = value;
}

/// Writes the flags of a warp as the bits of one shared word. All its threads must call it.
POOLKIT_DEVICE void vote_shared(int byte, bool flag) {
  const uint32_t flags = __ballot_sync(0xFFFFFFFF, flag);
  if (threadIdx.x % 32 == 0) write_shared(byte, flags);
}

POOLKIT_DEVICE int count_bits(uint32_t bits) { return __popc(bits); }

/// widen() and narrow(), in one instruction where there is one.
template <class T>
POOLKIT_DEVICE Wide<T> to_real(T element) {
  if constexpr (std::is_same_v<T, Float16>) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element.bits));
    return value;
  } else {
    return widen(element);
  }
}

template <class T>
POOLKIT_DEVICE T to_element(Wide<T> value) {
  T element;
  if constexpr (std::is_same_v<T, Float16>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
#else
    element = narrow<T>(value);
#endif
  } else {
    element = value;
  }
  return element;
}

/// The maximum, or NaN if either is.
template <class Real>
POOLKIT_DEVICE Real larger(Real best, Real value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Real, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(best) : "f"(value));
  } else
#endif
  {
    if (replaces(value, best)) best = value;
  }
  return best;
}

/// A kernel whose speed rests on its occupancy says how many of its blocks must fit together.
template <class Body>
constexpr int resident_blocks() {
  if constexpr (requires { Body::kResidentBlocks; }) {
    return Body::kResidentBlocks;
  } else {
    return tuning::kLeastResidentBlocks;
  }
}

// Without __grid_constant__, indexing an array in the kernel would copy all of it to every thread.
template <class Body, int kResidentBlocks>
__global__ void __launch_bounds__(tuning::kThreads, kResidentBlocks)
    run_blocks(const __grid_constant__ Body body, int64_t first_block) {
  body(first_block + blockIdx.x);
}

/// What one launch can leave in the L2 cache for the next, on the larger GPUs.
inline constexpr int64_t kCachedBytes = 16 << 20;

inline int64_t most_blocks_per_launch() { return INT32_MAX; }

template <class Body>
void enqueue(Body body, int64_t first_block, int64_t blocks, int shared_bytes, void* stream) {
  void* arguments[] = {&body, &first_block};
  const auto kernel = reinterpret_cast<const void*>(&run_blocks<Body, resident_blocks<Body>()>);
  const cudaError_t status =
      cudaLaunchKernel(kernel, static_cast<unsigned>(blocks), tuning::kThreads, arguments,
                       shared_bytes, static_cast<cudaStream_t>(stream));
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the caller's next check would meet the same error again.
  fail(ErrorCode::kDevice, "a CUDA launch failed with ", cudaGetErrorName(status), ": ",
       cudaGetErrorString(status));
}

}  // namespace poolkit::cuda
