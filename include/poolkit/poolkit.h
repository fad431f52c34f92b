// The whole public API.
#pragma once

#include "poolkit/cann.h"
#include "poolkit/error.h"
#include "poolkit/max_pool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_pool.h"
#include "poolkit/runtime.h"
