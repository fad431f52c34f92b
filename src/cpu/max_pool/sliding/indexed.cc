// Slides that find maxima with their indices.
#include "core/element.h"
#include "cpu/max_pool/sliding/table.h"

POOLKIT_SIMD_BEGIN

Slider indexed_slider(DType dtype, Lanes lanes, const WindowAxis& w) {
  return with_float32_storage(dtype,
                              [&]<class T>(T) { return slider_of<AsNumbers<T>, true>(lanes, w); });
}

POOLKIT_SIMD_END
