// Seeded choices for random problems.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>

#include "support/test_tensor.h"

namespace poolkit::test {

/// What a random tensor holds.
enum class Contents {
  kNormal,    ///< Standard normal.
  kTies,      ///< A few small integers, so that maxima tie.
  kSpecials,  ///< Ties, with NaN of both signs and infinities among them.
};

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int64_t integer(int64_t least, int64_t most) {
    return std::uniform_int_distribution<int64_t>(least, most)(engine_);
  }
  double real(double least, double most) {
    return std::uniform_real_distribution<double>(least, most)(engine_);
  }
  bool chance(double probability) { return real(0, 1) < probability; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }

  DType tuned_dtype() { return pick({DType::kFloat32, DType::kFloat16, DType::kBFloat16}); }

  /// Mostly one of the two dense layouts.
  Layout layout() {
    return chance(0.7)
               ? pick({Layout::kPlanar, Layout::kChannelsLast})
               : pick({Layout::kPlanarSlice, Layout::kChannelsLastSlice, Layout::kScattered});
  }

  /// At, just below or just above a vector width or a small multiple of one.
  int64_t size_near_vector(int64_t most = 64) {
    const int64_t centre = pick<int64_t>({2, 4, 8, 16, 24, 32, 48, 64, 128});
    return centre <= most ? centre + integer(-1, 1) : size_near_vector(most);
  }

  TestTensor tensor(const TensorDesc& desc, Contents contents = Contents::kNormal) {
    using Limits = std::numeric_limits<double>;
    TestTensor result(desc);
    result.generate([&] {
      if (contents == Contents::kNormal) return normal_(engine_);
      if (contents == Contents::kSpecials && chance(0.1)) {
        return pick({-Limits::infinity(), -Limits::infinity(), -Limits::infinity(),
                     Limits::infinity(), Limits::quiet_NaN(), -Limits::quiet_NaN()});
      }
      return static_cast<double>(integer(-2, 2));
    });
    return result;
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace poolkit::test
