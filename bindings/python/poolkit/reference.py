"""Every operator on the scalar loops that define it: slow, on one thread, and for checking.

The functions take the same arguments as those in poolkit itself.
"""

from poolkit import _max_pool, _roi
from poolkit._call import on_reference

__all__ = [
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
    "max_pool3d_grad",
    "multilevel_roi_align",
    "multilevel_roi_align_backward",
    "roi_align",
    "roi_align_backward",
    "roi_pool",
    "roi_pool_backward",
]

max_pool1d = on_reference(_max_pool.max_pool1d)
max_pool1d_backward = on_reference(_max_pool.max_pool1d_backward)
max_pool2d = on_reference(_max_pool.max_pool2d)
max_pool2d_backward = on_reference(_max_pool.max_pool2d_backward)
max_pool3d = on_reference(_max_pool.max_pool3d)
max_pool3d_backward = on_reference(_max_pool.max_pool3d_backward)
max_pool3d_grad = on_reference(_max_pool.max_pool3d_grad)
multilevel_roi_align = on_reference(_roi.multilevel_roi_align)
multilevel_roi_align_backward = on_reference(_roi.multilevel_roi_align_backward)
roi_align = on_reference(_roi.roi_align)
roi_align_backward = on_reference(_roi.roi_align_backward)
roi_pool = on_reference(_roi.roi_pool)
roi_pool_backward = on_reference(_roi.roi_pool_backward)
