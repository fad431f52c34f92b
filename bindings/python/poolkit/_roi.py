"""ROIAlign and ROIPooling on arrays."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from poolkit import _native
from poolkit._arguments import Ints, Reals, choice, each, flag, integer, per_axis, real
from poolkit._arrays import borrow, borrow_boxes
from poolkit._call import Array, Call, bins_of, borrow_out, gradient_call, operator, planar_gradient
from poolkit._region_calls import (
    level_rule,
    map_call,
    map_gradient_call,
    pyramid_call,
    pyramid_gradient_call,
    sampling_options,
)

Mode: TypeAlias = Literal["avg", "max", "max_corner"]
_Sampling: TypeAlias = tuple[int, bool, _native.RoiAlignMode]


def _sampling(ratio: int, aligned: bool, mode: Mode) -> _Sampling:
    return *sampling_options(ratio, aligned), choice("mode", mode, _native.RoiAlignMode.__members__)


def _align_options(size: Ints, scale: float, sampling: _Sampling) -> _native.RoiAlign:
    height, width = per_axis("output_size", size, 2, integer)
    return _native.RoiAlign(height, width, real("spatial_scale", scale), *sampling)


def _pyramid_options(
    size: Ints, scales: Sequence[float], sampling: _Sampling, side: float, level: int
) -> _native.MultilevelRoiAlign:
    height, width = per_axis("output_size", size, 2, integer)
    scales, rule = each("spatial_scales", scales, real), level_rule(side, level)
    return _native.MultilevelRoiAlign(height, width, scales, *sampling, *rule)


def _pool_options(size: Ints, scale: Reals, indices: bool) -> _native.RoiPool:
    height, width = per_axis("output_size", size, 2, integer)
    scale_y, scale_x = per_axis("spatial_scale", scale, 2, real)
    return _native.RoiPool(height, width, scale_y, scale_x, indices)


@operator
def roi_align(
    x: Array,
    boxes: Any,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    mode: Mode = "avg",
    out: Array | None = None,
) -> Call[Array]:
    """Pools each box into a grid of bins by bilinear sampling, as torchvision's roi_align does.

    Args:
        x: Features [N, C, H, W] of a floating type, with any strides; or images of uint8, which
            give float32 unless `out` is uint8.
        boxes: [K, 5] of any floating type, with rows [batch index, x1, y1, x2, y2]; a list of
            such rows; or a list of one [L, 4] array an image.
        output_size: Bins per box: one number, or (height, width).
        spatial_scale: Cells of x per unit of box coordinate.
        sampling_ratio: Samples per bin and axis. Zero or less means ceil(bin size).
        aligned: Shifts boxes by half a cell, and lets them be smaller than one.
        mode: "avg" takes the mean of a bin's samples and "max" the largest. "max_corner" takes
            the largest weighted corner of any sample, which ONNX calls "max".
        out: An array to write into, with any strides.

    Returns:
        [K, C, height, width], planar unless `out` says otherwise.
    """
    sampling = _sampling(sampling_ratio, aligned, mode)
    options = _align_options(output_size, spatial_scale, sampling)
    return map_call(options.plan, x, boxes, out, columns=5)


@operator
def roi_align_backward(
    grad_output: Array,
    boxes: Any,
    input_shape: Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of roi_align in mode "avg" with respect to x, which had `input_shape`.

    The boxes and options are those of the forward call. The result is planar unless `out` says
    otherwise, and has the same bits on every run and thread count.
    """
    gradient = borrow("grad_output", grad_output)
    sampling = _sampling(sampling_ratio, aligned, "avg")
    options = _align_options(bins_of(gradient), spatial_scale, sampling)
    return map_gradient_call(options.plan_backward, gradient, boxes, input_shape, out, columns=5)


@operator
def multilevel_roi_align(
    features: Sequence[Array],
    boxes: Any,
    output_size: Ints,
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    levels: Any = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
    mode: Mode = "avg",
    out: Array | None = None,
) -> Call[Array]:
    """roi_align over a feature pyramid: each box is pooled from one level, and rows keep box order.

    Args:
        features: One [N, C, H, W] map a level, all with the same N, C and type.
        spatial_scales: One a level; in decreasing order unless `levels` is given.
        levels: [K] int32 or int64, or a list: each box's position in `features`. Without it the
            FPN rule chooses: a box with sqrt(area) = canonical_size goes to the map of scale
            2 ** -canonical_level, and each doubling to the next coarser one.

    The other arguments and the result are those of roi_align.
    """
    sampling = _sampling(sampling_ratio, aligned, mode)
    options = _pyramid_options(
        output_size, spatial_scales, sampling, canonical_size, canonical_level
    )
    return pyramid_call(options.plan, features, boxes, levels, out, columns=5)


@operator
def multilevel_roi_align_backward(
    grad_output: Array,
    boxes: Any,
    input_shapes: Sequence[Sequence[int]],
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    levels: Any = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
    out: Sequence[Array] | None = None,
) -> Call[list[Array]]:
    """The gradients of multilevel_roi_align in mode "avg": a list with one array a level.

    `input_shapes` are the shapes of the features; the boxes and options are those of the forward
    call. A level that no box was pooled from gets zeros.
    """
    gradient = borrow("grad_output", grad_output)
    sampling = _sampling(sampling_ratio, aligned, "avg")
    planner = _pyramid_options(
        bins_of(gradient), spatial_scales, sampling, canonical_size, canonical_level
    ).plan_backward
    return pyramid_gradient_call(planner, gradient, boxes, levels, input_shapes, out, columns=5)


@operator
def roi_pool(
    x: Array,
    boxes: Any,
    output_size: Ints,
    spatial_scale: Reals = 1.0,
    *,
    return_indices: bool = False,
    out: Array | tuple[Array, Array] | None = None,
) -> Call[Any]:
    """Takes the maximum of each bin of each box, whose corners are rounded to whole cells.

    `x`, `boxes` and `output_size` are those of roi_align.

    Args:
        spatial_scale: Cells of x per unit of box coordinate: one number, or (height, width).
        return_indices: Also gives row * W + column of each maximum, or -1 for an empty bin.
        out: An array to write into, or with `return_indices` a tuple (values, indices).

    Returns:
        [K, C, height, width], planar unless `out` says otherwise; or that and its int64 indices.
    """
    with_indices = flag("return_indices", return_indices)
    options = _pool_options(output_size, spatial_scale, with_indices)
    inputs = [borrow("x", x), borrow_boxes("boxes", boxes, x)]
    return Call(options.plan, inputs, borrow_out(out, with_indices=with_indices))


@operator
def roi_pool_backward(
    grad_output: Array,
    boxes: Any,
    indices: Any,
    input_shape: Sequence[int],
    spatial_scale: Reals = 1.0,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of roi_pool with respect to x, which had `input_shape`.

    `indices` are those that the forward call returned for the same boxes and scale. The result is
    planar unless `out` says otherwise.
    """
    gradient = borrow("grad_output", grad_output)
    options = _pool_options(bins_of(gradient), spatial_scale, True)
    inputs = [gradient, borrow_boxes("boxes", boxes, grad_output), borrow("indices", indices)]
    result = planar_gradient("input_shape", input_shape, gradient)
    return gradient_call(options.plan_backward, inputs, result, out)
