// The interface of src/cuda/device/gpu.cuh on the host, where it is documented. A block's threads
// run one after another, a phase at a time, and the emulator sees each access that they make.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/element.h"
#include "emulator/emulator.h"
#include "geometry/maximum.h"

#define POOLKIT_DEVICE inline
#define POOLKIT_NO_UNROLL
#define POOLKIT_UNROLL_TWICE
#define POOLKIT_UNROLL

namespace poolkit::cuda {

template <class Body>
void last_phase(const Body& body) {
  emulator::run_threads(body);
}

template <class Body>
void phase(const Body& body) {
  emulator::run_threads(body);
  emulator::barrier();
}

inline void expect(bool holds, const char* otherwise) {
  if (!holds) emulator::fault(otherwise);
}

template <class T>
T read_global(const T* address) {
  emulator::check_global(address, sizeof(T), alignof(T), emulator::Access::kRead);
  return *address;
}

template <class T>
void write_global(T* address, const T& value) {
  emulator::check_global(address, sizeof(T), alignof(T), emulator::Access::kWrite);
  *address = value;
}

template <class Int>
void raise_global(Int* address, Int value) {
  emulator::check_global(address, sizeof(Int), alignof(Int), emulator::Access::kRaise);
  if (value > *address) *address = value;
}

template <class T>
T read_shared(int byte) {
  return *static_cast<T*>(emulator::shared(byte, sizeof(T), alignof(T), emulator::Access::kRead));
}

template <class T>
void write_shared(int byte, const T& value) {
  *static_cast<T*>(emulator::shared(byte, sizeof(T), alignof(T), emulator::Access::kWrite)) = value;
}

inline void vote_shared(int byte, bool flag) { emulator::vote(byte, flag); }

template <class T>
const T* pinned(const T* address) {
  return address;
}

inline int count_bits(uint32_t bits) { return std::popcount(bits); }

template <class T>
Wide<T> to_real(T element) {
  return widen(element);
}

template <class T>
T to_element(Wide<T> value) {
  return narrow<T>(value);
}

template <class Real>
Real larger(Real best, Real value) {
  return replaces(value, best) ? value : best;
}

/// So little that small problems are cut as large ones would be.
inline constexpr int64_t kCachedBytes = 1024;

inline int64_t most_blocks_per_launch() { return emulator::schedule().most_blocks; }

template <class Body>
void enqueue(const Body& body, int64_t first_block, int64_t blocks, int shared_bytes,
             void* stream) {
  static_assert(std::is_trivially_copyable_v<Body>, "A kernel is copied to the GPU as bytes.");
  static_assert(sizeof(Body) + sizeof(first_block) <= 4096, "CUDA's limit on parameters.");
  emulator::run_blocks(blocks, shared_bytes, stream,
                       [&](int64_t block) { body(first_block + block); });
}

}  // namespace poolkit::cuda
