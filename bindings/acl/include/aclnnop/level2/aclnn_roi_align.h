// The other path by which programs include this operator.
#pragma once

#include "aclnnop/aclnn_roi_align.h"
