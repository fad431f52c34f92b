// Arrays in shared memory. The host lays them out, so a launch asks for exactly what they take.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "cuda/device/platform.h"

namespace poolkit::cuda {

inline constexpr int kWarp = 32;

template <class T>
class Shared {
 public:
  Shared() = default;
  POOLKIT_HD Shared(int first_byte, int size) : first_byte_(first_byte), size_(size) {}

  POOLKIT_HD int size() const { return size_; }
  POOLKIT_DEVICE T get(int i) const { return read_shared<T>(byte_of(i)); }
  POOLKIT_DEVICE void set(int i, const T& value) const { write_shared(byte_of(i), value); }
  /// The same memory as an array of the parts of its elements.
  template <class Part>
  POOLKIT_DEVICE Shared<Part> as() const {
    return {first_byte_, size_ * static_cast<int>(sizeof(T) / sizeof(Part))};
  }
  /// Sets bit `thread` of an array of uint32_t. Every thread must call it.
  POOLKIT_DEVICE void vote(int thread, bool flag) const {
    vote_shared(byte_of(thread / kWarp), flag);
  }

 private:
  POOLKIT_DEVICE int byte_of(int i) const {
    expect(i >= 0 && i < size_, "an index is outside its shared array");
    return first_byte_ + i * static_cast<int>(sizeof(T));
  }

  int first_byte_ = 0;
  int size_ = 0;
};

class SharedArena {
 public:
  template <class T>
  Shared<T> take(int count) {
    const int first = next();
    size_ = first + count * static_cast<int>(sizeof(T));
    return {first, count};
  }

  /// How many T there is still room for.
  template <class T>
  int room_for() const {
    return (kCapacity - next()) / static_cast<int>(sizeof(T));
  }

  int size() const { return size_; }

 private:
  /// What every GPU gives a block without being asked for more.
  static constexpr int kCapacity = 48 * 1024;

  int next() const { return static_cast<int>(round_up(size_, 16)); }

  int size_ = 0;
};

}  // namespace poolkit::cuda
