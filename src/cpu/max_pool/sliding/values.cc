// Slides that find maxima without their indices.
#include "cpu/max_pool/sliding/table.h"

POOLKIT_SIMD_BEGIN

Slider value_slider(DType dtype, Lanes lanes, const WindowAxis& w) {
  return with_value_cells(dtype, [&]<class Cells>() { return slider_of<Cells, false>(lanes, w); });
}

POOLKIT_SIMD_END
