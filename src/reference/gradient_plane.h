// One channel of a gradient, summed in the wide type and rounded once when it is stored.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/element.h"
#include "core/strides.h"
#include "geometry/window.h"
#include "poolkit/tensor.h"

namespace poolkit::reference {

template <class T>
class GradientPlane {
 public:
  explicit GradientPlane(Point extent)
      : extent_(extent), memory_(static_cast<size_t>(cells()) * sizeof(Wide<T>)) {
    std::fill_n(sums(), cells(), 0);
  }

  void add(int64_t cell, Wide<T> value) {
    sums()[cell] = static_cast<Wide<T>>(sums()[cell] + value);
  }
  void set(int64_t cell, Wide<T> value) { sums()[cell] = value; }

  /// Stores every cell into a plane of `tensor`, and starts again from zero.
  void flush(void* tensor, const Strides& strides, int64_t image, int64_t channel) {
    Wide<T>* sum = sums();
    for (int64_t d = 0; d < extent_.d; ++d) {
      for (int64_t h = 0; h < extent_.h; ++h) {
        for (int64_t w = 0; w < extent_.w; ++w, ++sum) {
          store<T>(tensor, strides.plane(image, channel) + strides.cell(d, h, w), *sum);
          *sum = 0;
        }
      }
    }
  }

 private:
  int64_t cells() const { return extent_.d * extent_.h * extent_.w; }
  Wide<T>* sums() { return reinterpret_cast<Wide<T>*>(memory_.bytes().data()); }

  Point extent_;
  Buffer memory_;
};

}  // namespace poolkit::reference
