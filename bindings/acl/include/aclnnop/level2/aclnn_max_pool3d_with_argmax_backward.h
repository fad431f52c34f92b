// The other path by which programs include this operator.
#pragma once

#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
