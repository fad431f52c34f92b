"""Fast, bit-exact pooling of windows and regions.

The functions here take NumPy arrays, PyTorch tensors and other DLPack producers, and return the
kind that went in. A bad value raises ValueError and a bad type TypeError, before anything is
written. For autograd, use poolkit.torch.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from poolkit import _native, cann, reference
from poolkit._adaptive_pool import (
    adaptive_avg_pool1d,
    adaptive_avg_pool1d_backward,
    adaptive_avg_pool2d,
    adaptive_avg_pool2d_backward,
    adaptive_avg_pool3d,
    adaptive_avg_pool3d_backward,
    adaptive_max_pool1d,
    adaptive_max_pool1d_backward,
    adaptive_max_pool2d,
    adaptive_max_pool2d_backward,
    adaptive_max_pool3d,
    adaptive_max_pool3d_backward,
)
from poolkit._avg_pool import (
    avg_pool1d,
    avg_pool1d_backward,
    avg_pool2d,
    avg_pool2d_backward,
    avg_pool3d,
    avg_pool3d_backward,
)
from poolkit._call import Explanation, explain
from poolkit._max_pool import (
    max_pool1d,
    max_pool1d_backward,
    max_pool2d,
    max_pool2d_backward,
    max_pool3d,
    max_pool3d_backward,
    max_pool3d_grad,
)
from poolkit._max_unpool import (
    max_unpool1d,
    max_unpool1d_backward,
    max_unpool2d,
    max_unpool2d_backward,
    max_unpool3d,
    max_unpool3d_backward,
)
from poolkit._roi import (
    multilevel_roi_align,
    multilevel_roi_align_backward,
    roi_align,
    roi_align_backward,
    roi_pool,
    roi_pool_backward,
)
from poolkit._roi3d import roi_align3d, roi_align3d_backward
from poolkit._roi_rotated import (
    multilevel_roi_align_rotated,
    multilevel_roi_align_rotated_backward,
    roi_align_rotated,
    roi_align_rotated_backward,
)
from poolkit._settings import (
    get_num_threads,
    has_cuda,
    set_num_threads,
    set_simd_target,
    simd_target,
    simd_targets,
)

if TYPE_CHECKING:
    from poolkit import onnx as onnx
    from poolkit import testing as testing
    from poolkit import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """Imports the optional parts on first use: their frameworks take seconds to load."""
        if name not in ("onnx", "testing", "torch"):
            raise AttributeError(f"module 'poolkit' has no attribute {name!r}")
        try:
            return importlib.import_module(f"poolkit.{name}")
        except ImportError as error:  # So that hasattr() answers.
            raise AttributeError(f"poolkit.{name} cannot be imported: {error}") from error


__version__ = _native.version()

__all__ = [
    "Explanation",
    "__version__",
    "adaptive_avg_pool1d",
    "adaptive_avg_pool1d_backward",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool2d_backward",
    "adaptive_avg_pool3d",
    "adaptive_avg_pool3d_backward",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_backward",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "avg_pool1d",
    "avg_pool1d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
    "avg_pool3d",
    "avg_pool3d_backward",
    "cann",
    "explain",
    "get_num_threads",
    "has_cuda",
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
    "max_pool3d_grad",
    "max_unpool1d",
    "max_unpool1d_backward",
    "max_unpool2d",
    "max_unpool2d_backward",
    "max_unpool3d",
    "max_unpool3d_backward",
    "multilevel_roi_align",
    "multilevel_roi_align_backward",
    "multilevel_roi_align_rotated",
    "multilevel_roi_align_rotated_backward",
    "reference",
    "roi_align",
    "roi_align3d",
    "roi_align3d_backward",
    "roi_align_backward",
    "roi_align_rotated",
    "roi_align_rotated_backward",
    "roi_pool",
    "roi_pool_backward",
    "set_num_threads",
    "set_simd_target",
    "simd_target",
    "simd_targets",
]
