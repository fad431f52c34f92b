"""Every operator on the scalar loops that define it: slow, on one thread, and for checking.

The functions take the same arguments as those in poolkit itself.
"""

from poolkit import _adaptive_pool, _avg_pool, _max_pool, _max_unpool, _roi, _roi3d, _roi_rotated
from poolkit._call import on_reference

__all__ = [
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
    "roi_align",
    "roi_align3d",
    "roi_align3d_backward",
    "roi_align_backward",
    "roi_align_rotated",
    "roi_align_rotated_backward",
    "roi_pool",
    "roi_pool_backward",
]

adaptive_avg_pool1d = on_reference(_adaptive_pool.adaptive_avg_pool1d)
adaptive_avg_pool1d_backward = on_reference(_adaptive_pool.adaptive_avg_pool1d_backward)
adaptive_avg_pool2d = on_reference(_adaptive_pool.adaptive_avg_pool2d)
adaptive_avg_pool2d_backward = on_reference(_adaptive_pool.adaptive_avg_pool2d_backward)
adaptive_avg_pool3d = on_reference(_adaptive_pool.adaptive_avg_pool3d)
adaptive_avg_pool3d_backward = on_reference(_adaptive_pool.adaptive_avg_pool3d_backward)
adaptive_max_pool1d = on_reference(_adaptive_pool.adaptive_max_pool1d)
adaptive_max_pool1d_backward = on_reference(_adaptive_pool.adaptive_max_pool1d_backward)
adaptive_max_pool2d = on_reference(_adaptive_pool.adaptive_max_pool2d)
adaptive_max_pool2d_backward = on_reference(_adaptive_pool.adaptive_max_pool2d_backward)
adaptive_max_pool3d = on_reference(_adaptive_pool.adaptive_max_pool3d)
adaptive_max_pool3d_backward = on_reference(_adaptive_pool.adaptive_max_pool3d_backward)
avg_pool1d = on_reference(_avg_pool.avg_pool1d)
avg_pool1d_backward = on_reference(_avg_pool.avg_pool1d_backward)
avg_pool2d = on_reference(_avg_pool.avg_pool2d)
avg_pool2d_backward = on_reference(_avg_pool.avg_pool2d_backward)
avg_pool3d = on_reference(_avg_pool.avg_pool3d)
avg_pool3d_backward = on_reference(_avg_pool.avg_pool3d_backward)
max_pool1d = on_reference(_max_pool.max_pool1d)
max_pool1d_backward = on_reference(_max_pool.max_pool1d_backward)
max_pool2d = on_reference(_max_pool.max_pool2d)
max_pool2d_backward = on_reference(_max_pool.max_pool2d_backward)
max_pool3d = on_reference(_max_pool.max_pool3d)
max_pool3d_backward = on_reference(_max_pool.max_pool3d_backward)
max_pool3d_grad = on_reference(_max_pool.max_pool3d_grad)
max_unpool1d = on_reference(_max_unpool.max_unpool1d)
max_unpool1d_backward = on_reference(_max_unpool.max_unpool1d_backward)
max_unpool2d = on_reference(_max_unpool.max_unpool2d)
max_unpool2d_backward = on_reference(_max_unpool.max_unpool2d_backward)
max_unpool3d = on_reference(_max_unpool.max_unpool3d)
max_unpool3d_backward = on_reference(_max_unpool.max_unpool3d_backward)
multilevel_roi_align = on_reference(_roi.multilevel_roi_align)
multilevel_roi_align_backward = on_reference(_roi.multilevel_roi_align_backward)
multilevel_roi_align_rotated = on_reference(_roi_rotated.multilevel_roi_align_rotated)
multilevel_roi_align_rotated_backward = on_reference(
    _roi_rotated.multilevel_roi_align_rotated_backward
)
roi_align = on_reference(_roi.roi_align)
roi_align3d = on_reference(_roi3d.roi_align3d)
roi_align3d_backward = on_reference(_roi3d.roi_align3d_backward)
roi_align_backward = on_reference(_roi.roi_align_backward)
roi_align_rotated = on_reference(_roi_rotated.roi_align_rotated)
roi_align_rotated_backward = on_reference(_roi_rotated.roi_align_rotated_backward)
roi_pool = on_reference(_roi.roi_pool)
roi_pool_backward = on_reference(_roi.roi_pool_backward)
