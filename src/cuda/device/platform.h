// Picks what the kernels run on: a GPU under nvcc, and otherwise the tests' emulator, which has the
// same interface. Nothing else in this back end knows which.
#pragma once

#ifdef __CUDACC__
#include "cuda/device/gpu.cuh"
#else
#include "emulator/platform.h"
#endif
