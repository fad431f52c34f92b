// Stands in for the back end in a build without CUDA.
#include "cuda/choose.h"

const poolkit::Choosers* poolkit::cuda::choosers() { return nullptr; }
