// The GPU as the tests see it. real_gpu.cc and emulated_gpu.cc each define it, so the same tests
// run on both.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace poolkit::test::gpu {

/// Whether kernels get their sines and cosines from the host's C library.
bool is_emulated();

std::shared_ptr<std::byte> allocate(size_t size);
void upload(void* to, const void* from, size_t size);
void download(void* to, const void* from, size_t size);

/// Ways of running the same work that must give the same bits. On a real GPU they are the default
/// stream, another stream, and a captured graph; in the emulator, three orders of the threads.
inline constexpr int kWays = 3;

/// Calls enqueue(stream) and waits for the work.
void execute(int way, const std::function<void(void* stream)>& enqueue);

}  // namespace poolkit::test::gpu
