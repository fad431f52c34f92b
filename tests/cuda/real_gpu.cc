#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "gpu.h"

namespace poolkit::test::gpu {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using Stream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

// It does not wait for the default stream, so a launch that strays there races and shows.
Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

// A capture in this mode fails if anything allocates or synchronises. The second replay meets the
// workspace as the first left it.
void capture_and_replay(cudaStream_t stream, const std::function<void(void*)>& enqueue) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_NO_THROW(enqueue(stream));
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphLaunch(replay, stream));
  check(cudaGraphLaunch(replay, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t size) {
  void* data = nullptr;
  check(cudaMalloc(&data, size));
  return {static_cast<std::byte*>(data), cudaFree};
}

void upload(void* to, const void* from, size_t size) {
  check(cudaMemcpy(to, from, size, cudaMemcpyHostToDevice));
}

void download(void* to, const void* from, size_t size) {
  check(cudaMemcpy(to, from, size, cudaMemcpyDeviceToHost));
}

bool is_emulated() { return false; }

void execute(int way, const std::function<void(void* stream)>& enqueue) {
  static const Stream stream = make_stream();
  check(cudaDeviceSynchronize());  // An upload may return before it has landed.
  if (way == 2) return capture_and_replay(stream.get(), enqueue);
  cudaStream_t chosen = way == 0 ? nullptr : stream.get();
  enqueue(chosen);
  check(cudaStreamSynchronize(chosen));
}

}  // namespace poolkit::test::gpu
