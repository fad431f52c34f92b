// The whole public API.
#pragma once

#include "poolkit/adaptive_pool.h"
#include "poolkit/avg_pool.h"
#include "poolkit/cann.h"
#include "poolkit/error.h"
#include "poolkit/max_pool.h"
#include "poolkit/max_unpool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_align3d.h"
#include "poolkit/roi_align_rotated.h"
#include "poolkit/roi_pool.h"
#include "poolkit/runtime.h"
#include "poolkit/version.h"
