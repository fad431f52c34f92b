"""The four operators as the CANN specifications state them.

Each has its specification's argument names and exactly its constraints, which are narrower than
those of the functions in poolkit itself. The kernels are the same.
"""

from collections.abc import Sequence
from typing import Any

from poolkit import _native
from poolkit._arguments import Ints, flag, integer, integers, real, text
from poolkit._arrays import borrow, borrow_boxes
from poolkit._call import Array, Call, operator

__all__ = ["max_pool", "max_pool3d_grad", "roi_align", "roi_pooling"]


@operator
def roi_pooling(
    x: Array,
    rois: Any,
    roi_actual_num: Any = None,
    *,
    pooled_h: int,
    pooled_w: int,
    spatial_scale_h: float,
    spatial_scale_w: float,
) -> Call[Array]:
    """ROIPooling of x [N, C, H, W], float32 or float16, into [K, C, pooled_h, pooled_w].

    `rois` is [K, 5] of the same type. `roi_actual_num`, if given, must be int32 and is unused.
    """
    attributes = _native.CannRoiPooling(
        integer("pooled_h", pooled_h),
        integer("pooled_w", pooled_w),
        real("spatial_scale_h", spatial_scale_h),
        real("spatial_scale_w", spatial_scale_w),
    )
    counts = None if roi_actual_num is None else borrow("roi_actual_num", roi_actual_num)
    features = borrow("x", x)
    rows = borrow_boxes("rois", rois, x, dtype=features.desc.dtype)
    return Call(attributes.plan, [features, rows, counts])


@operator
def roi_align(
    x: Array,
    boxes: Any,
    outputHeight: int,
    outputWidth: int,
    spatial_scale: float,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Call[Array]:
    """ROIAlign of x [N, C, H, W] into [K, C, outputHeight, outputWidth].

    x is float32, float16 or bfloat16, and `boxes` is [K, 5] of the same type.
    """
    attributes = _native.CannRoiAlign(
        integer("outputHeight", outputHeight),
        integer("outputWidth", outputWidth),
        real("spatial_scale", spatial_scale),
        integer("sampling_ratio", sampling_ratio),
        flag("aligned", aligned),
    )
    features = borrow("x", x)
    rows = borrow_boxes("boxes", boxes, x, dtype=features.desc.dtype)
    return Call(attributes.plan, [features, rows])


@operator
def max_pool(
    x: Array,
    kernelShape: Ints,
    strides: Ints = (),
    autoPad: int = 0,
    pads: Ints = (),
    dilations: Ints = (),
    ceilMode: int = 0,
) -> Call[Array]:
    """aclnnMaxPool of x [C, H, W] or [N, C, H, W], float32 or float16.

    Args:
        kernelShape: 1 or 2 entries.
        strides: 0, 1 or 2 entries; none means 1, not the kernel.
        autoPad: Must be 0.
        pads: 0, 1, 2 or 4 entries; four are top, left, bottom, right. The two pads of an axis sum
            to at most its kernel.
        dilations: 0, 1, 2 or 4 entries, all 1.
        ceilMode: Anything but 0 keeps a last, partial window.
    """
    attributes = _native.CannMaxPool(
        integers("kernelShape", kernelShape),
        integers("strides", strides),
        integer("autoPad", autoPad),
        integers("pads", pads),
        integers("dilations", dilations),
        integer("ceilMode", ceilMode),
    )
    return Call(attributes.plan, [borrow("x", x)])


@operator
def max_pool3d_grad(
    orig_x: Array,
    orig_y: Any,
    grads: Any,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str = "SAME",
    pads: Sequence[int] | None = None,
    data_format: str = "NCDHW",
) -> Call[Array]:
    """MaxPool3DGrad: the gradient with respect to `orig_x`, in its shape and type.

    Args:
        orig_x: The forward input, with 5 axes: float32, float16 or bfloat16.
        orig_y: The forward result. Only its shape and type are used.
        grads: The gradient of `orig_y`.
        ksize: 5 entries in the order of `data_format`, with 1 for N and C; so has `strides`.
        padding: "SAME", "VALID" or "CALCULATED".
        pads: With "CALCULATED", the front and back pads of D, of H and of W.
        data_format: "NCDHW" or "NDHWC": the order of the axes of every array.
    """
    attributes = _native.CannMaxPool3dGrad(
        integers("ksize", ksize),
        integers("strides", strides),
        text("padding", padding),
        [] if pads is None else integers("pads", pads),
        text("data_format", data_format),
    )
    inputs = [borrow("orig_x", orig_x), borrow("orig_y", orig_y), borrow("grads", grads)]
    return Call(attributes.plan, inputs)
