#include "ops/index_check.h"

#include <algorithm>
#include <atomic>
#include <type_traits>

#include "core/arithmetic.h"
#include "core/element.h"
#include "core/footprint.h"
#include "core/parallel.h"

namespace poolkit::ops {
namespace {

// The shift maps the legal indices, -1 for "none" included, onto [0, most]. Written without
// branches or 64-bit comparisons, so that it vectorises on baseline x86-64.
template <class Unsigned>
bool all_legal(const void* indices, int64_t begin, int64_t end, Range legal) {
  const auto most = static_cast<Unsigned>(legal.size() - 1);
  const auto shift = static_cast<Unsigned>(-legal.begin);
  Unsigned excess = 0;
  for (int64_t i = begin; i < end; ++i) {
    const auto shifted = static_cast<Unsigned>(load<Unsigned>(indices, i) + shift);
    if constexpr (sizeof(Unsigned) < 4) {
      excess = std::max(excess, shifted);
    } else {
      excess |= shifted | (most - shifted);
    }
  }
  return sizeof(Unsigned) < 4 ? excess <= most
                              : static_cast<std::make_signed_t<Unsigned>>(excess) >= 0;
}

// The quick pass, for indices that fill their memory in some order.
bool dense_and_legal(const ConstTensorView& indices, Range legal, const Executor& executor) {
  const int64_t width = size_of(indices.desc.dtype);
  const int64_t total = indices.desc.element_count();
  const Footprint bytes = footprint_of(indices.desc);
  if (bytes.begin != 0 || bytes.end != total * width || may_overlap_itself(indices.desc)) {
    return false;
  }
  const auto scan = width == 1   ? all_legal<uint8_t>
                    : width == 2 ? all_legal<uint16_t>
                    : width == 4 ? all_legal<uint32_t>
                                 : all_legal<uint64_t>;
  constexpr int64_t kChunk = 1 << 14;
  std::atomic<bool> holds{true};
  // Threads share even a short scan as the kernels do, or the indices move between their caches.
  parallel_for(executor, useful_slots(executor.slots, total), ceil_div(total, kChunk),
               [&](int64_t chunk, int /*slot*/) {
                 const int64_t begin = chunk * kChunk;
                 if (!scan(indices.data, begin, std::min(begin + kChunk, total), legal)) {
                   holds = false;
                 }
               });
  return holds;
}

}  // namespace

void check_indices(const Checker& check, std::string_view name, const ConstTensorView& indices,
                   Range legal, const Executor& executor) {
  if (dense_and_legal(indices, legal, executor)) return;
  const TensorDesc& desc = indices.desc;
  Dims position = desc.shape;
  for (int axis = 0; axis < desc.rank(); ++axis) position[axis] = 0;
  for (int64_t left = desc.element_count(); left > 0; --left) {
    int64_t offset = 0;
    for (int axis = 0; axis < desc.rank(); ++axis) offset += position[axis] * desc.strides[axis];
    const int64_t index = load_index(desc.dtype, indices.data, offset);
    if (!legal.contains(index)) {
      check.refuse(name, position, " is ", index, ", but must be from ", legal.begin, " to ",
                   legal.end - 1);
    }
    for (int axis = desc.rank() - 1; axis >= 0 && ++position[axis] == desc.shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
}

}  // namespace poolkit::ops
