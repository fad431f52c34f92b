#include "cuda/choose.h"

bool poolkit::cuda::is_built() { return true; }
