#include "support/test_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <new>

#include "core/arithmetic.h"
#include "core/element.h"

namespace poolkit::test {
namespace {

// The offsets of the lowest element and of the one after the highest.
std::pair<int64_t, int64_t> extent_of(const TensorDesc& desc) {
  if (desc.element_count() == 0) return {0, 0};
  std::pair<int64_t, int64_t> extent{0, 1};
  for (int axis = 0; axis < desc.rank(); ++axis) {
    (desc.strides[axis] < 0 ? extent.first : extent.second) +=
        desc.strides[axis] * (desc.shape[axis] - 1);
  }
  return extent;
}

size_t bytes_of(const TensorDesc& desc) {
  const auto [first, end] = extent_of(desc);
  return static_cast<size_t>((end - first) * size_of(desc.dtype));
}

// An integer type takes the nearest value that it has, and 0 for NaN.
template <class T>
T converted(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(value);
}

// `size` bytes between two guard pages. Mapping takes longer than most tests' calls, so small ones
// are kept for the next buffer.
std::shared_ptr<std::byte> guarded_pages(size_t size, size_t page) {
  static std::mutex mutex;
  static auto& spare = *new std::multimap<size_t, std::byte*>;  // It outlives every buffer.
  const auto release = [=](std::byte* first) {
    if (size > 256 * page) return void(munmap(first - page, size + 2 * page));
    const std::scoped_lock lock(mutex);
    spare.emplace(size, first);
  };
  if (const std::scoped_lock lock(mutex); spare.contains(size))
    return {spare.extract(size).mapped(), release};
  void* const base = mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  std::byte* const first = static_cast<std::byte*>(base) + page;
  mprotect(first, size, PROT_READ | PROT_WRITE);
  return {first, release};
}

bool is_poison(std::span<const std::byte> bytes) {
  return std::all_of(bytes.begin(), bytes.end(),
                     [](std::byte byte) { return byte == GuardedBytes::kPoison; });
}

}  // namespace

GuardedBytes::GuardedBytes(size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (size + page - 1) / page * page;
  mapping_ = guarded_pages(usable, page);
  std::byte* const first = mapping_.get();

  // Scrambled, or tests that make an even number of buffers would always guard the same end.
  static std::atomic<uint32_t> made{0};
  const bool guard_start = (made++ * 0x9E3779B9U) >> 31 != 0;
  bytes_ = {guard_start ? first : first + usable - size, size};
  std::fill(bytes_.begin(), bytes_.end(), kPoison);
}

TensorDesc describe(DType dtype, const Dims& shape, Layout layout) {
  const bool dense = layout == Layout::kPlanar || layout == Layout::kChannelsLast;
  Dims padded = shape;
  for (int axis = 1; axis < shape.size() && !dense; ++axis) padded[axis] += 1 + axis % 2;
  const bool channels_last =
      layout == Layout::kChannelsLast || layout == Layout::kChannelsLastSlice;
  TensorDesc desc =
      channels_last ? TensorDesc::channels_last(dtype, padded) : TensorDesc::planar(dtype, padded);
  desc.shape = shape;
  for (int axis = 0; axis < shape.size() && layout == Layout::kScattered; ++axis) {
    desc.strides[axis] *= axis % 2 == 0 ? 2 : -2;
  }
  return desc;
}

TestTensor::TestTensor(const TensorDesc& desc, size_t misalignment)
    : memory_(bytes_of(desc) + 2 * misalignment),
      view_{memory_.bytes().data() + misalignment - extent_of(desc).first * size_of(desc.dtype),
            desc} {}

TestTensor::TestTensor(DType dtype, const Dims& shape, const std::vector<double>& values)
    : TestTensor(describe(dtype, shape)) {
  assign(values);
}

std::vector<int64_t> TestTensor::offsets() const {
  if (desc().element_count() == 0) return {};  // Its strides may be anything.
  std::vector<int64_t> result{0};
  for (int axis = 0; axis < desc().rank(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(result.size() * desc().shape[axis]);
    for (const int64_t offset : result) {
      for (int64_t i = 0; i < desc().shape[axis]; ++i) {
        finer.push_back(offset + i * desc().strides[axis]);
      }
    }
    result = std::move(finer);
  }
  return result;
}

std::vector<double> TestTensor::values() const {
  std::vector<double> result;
  with_any_type(desc().dtype, [&]<class T>(T) {
    for (const int64_t at : offsets()) result.push_back(static_cast<double>(load<T>(data(), at)));
  });
  return result;
}

void TestTensor::generate(const std::function<double()>& next) const {
  with_any_type(desc().dtype, [&]<class T>(T) {
    for (const int64_t at : offsets()) store<T>(data(), at, converted<Wide<T>>(next()));
  });
}

void TestTensor::assign(const std::vector<double>& values) const {
  ASSERT_EQ(std::ssize(values), desc().element_count());
  generate([next = values.begin()]() mutable { return *next++; });
}

TestTensor TestTensor::as(const TensorDesc& desc) const {
  TestTensor copy(desc);
  copy.assign(values());
  return copy;
}

bool TestTensor::is_untouched() const { return is_poison(memory_.bytes()); }

bool TestTensor::gaps_are_untouched() const {
  const std::span<std::byte> bytes = memory_.bytes();
  std::vector<std::byte> copy(bytes.begin(), bytes.end());
  const int64_t origin = static_cast<std::byte*>(data()) - bytes.data();
  const int64_t width = size_of(desc().dtype);
  for (const int64_t at : offsets()) {
    std::fill_n(copy.begin() + origin + at * width, width, GuardedBytes::kPoison);
  }
  return is_poison(copy);
}

TestTensor ramp(const Dims& shape, DType dtype) {
  TestTensor tensor(describe(dtype, shape));
  tensor.generate([value = 0.0]() mutable { return ++value; });
  return tensor;
}

TestTensor filled(const Dims& shape, double value, DType dtype) {
  TestTensor tensor(describe(dtype, shape));
  tensor.generate([value] { return value; });
  return tensor;
}

testing::AssertionResult same_values(const TestTensor& actual, const TestTensor& expected) {
  if (actual.desc().shape != expected.desc().shape) {
    return testing::AssertionFailure()
           << "shape " << actual.desc().shape << " instead of " << expected.desc().shape;
  }
  const std::vector<double> got = actual.values();
  const std::vector<double> wanted = expected.values();
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    return testing::AssertionFailure() << "element " << i << " of " << actual.desc() << " is "
                                       << got[i] << " instead of " << wanted[i];
  }
  if (!actual.gaps_are_untouched()) {
    return testing::AssertionFailure() << "a gap of " << actual.desc() << " was written";
  }
  return testing::AssertionSuccess();
}

}  // namespace poolkit::test
