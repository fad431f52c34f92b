"""poolkit's operators for PyTorch, with the signatures of torch.nn.functional and torchvision.ops.

They are registered with PyTorch's dispatcher, so autograd, torch.func, torch.compile and export
work, and they use PyTorch's allocator and threads. To switch a model over without editing it,
call accelerate().
"""

from poolkit.torch._accelerate import accelerate
from poolkit.torch._functional import (
    max_pool1d,
    max_pool2d,
    max_pool3d,
    multilevel_roi_align,
    roi_align,
    roi_pool,
)
from poolkit.torch._modules import (
    MaxPool1d,
    MaxPool2d,
    MaxPool3d,
    MultiScaleRoIAlign,
    RoIAlign,
    RoIPool,
)

__all__ = [
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MultiScaleRoIAlign",
    "RoIAlign",
    "RoIPool",
    "accelerate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "multilevel_roi_align",
    "roi_align",
    "roi_pool",
]
