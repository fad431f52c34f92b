// Moves as many bytes as an operator must, and computes nothing. The C library's memchr and memset
// do the work, since they are already tuned for every CPU.
#include <algorithm>
#include <cstdint>
#include <cstring>

/// Each thread reads its share of `input`, which must hold no zero, and writes its share of
/// `output`, alternating between them `steps` times. Returns whether it read all of the input.
extern "C" [[gnu::visibility("default")]] bool read_and_write(const char* input, int64_t input_size,
                                                              char* output, int64_t output_size,
                                                              int64_t steps, int threads) {
  const int64_t pieces = steps * threads;
  const auto start_of = [&](int64_t piece, int64_t size) {
    constexpr int64_t kLine = 64;
    return std::min(size, (size * piece / pieces + kLine - 1) / kLine * kLine);
  };
  bool complete = true;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(&& : complete)
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const int64_t from = start_of(piece, input_size);
    const int64_t to = start_of(piece, output_size);
    if (std::memchr(input + from, 0, start_of(piece + 1, input_size) - from)) complete = false;
    std::memset(output + to, 1, start_of(piece + 1, output_size) - to);
  }
  return complete;
}
