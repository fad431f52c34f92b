"""ROIAlign of rotated boxes on arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from poolkit import _native
from poolkit._arguments import Ints, each, flag, integer, per_axis, real
from poolkit._arrays import borrow
from poolkit._call import Array, Call, bins_of, operator
from poolkit._region_calls import (
    level_rule,
    map_call,
    map_gradient_call,
    pyramid_call,
    pyramid_gradient_call,
    sampling_options,
)

_Sampling: TypeAlias = tuple[int, bool, bool, bool]


def _sampling(ratio: int, aligned: bool, radians: bool, clockwise: bool) -> _Sampling:
    return *sampling_options(ratio, aligned), flag("radians", radians), flag("clockwise", clockwise)


def _options(size: Ints, scale: float, sampling: _Sampling) -> _native.RoiAlignRotated:
    height, width = per_axis("output_size", size, 2, integer)
    return _native.RoiAlignRotated(height, width, real("spatial_scale", scale), *sampling)


def _pyramid_options(
    size: Ints, scales: Sequence[float], sampling: _Sampling, side: float, level: int
) -> _native.MultilevelRoiAlignRotated:
    height, width = per_axis("output_size", size, 2, integer)
    scales, rule = each("spatial_scales", scales, real), level_rule(side, level)
    return _native.MultilevelRoiAlignRotated(height, width, scales, *sampling, *rule)


@operator
def roi_align_rotated(
    x: Array,
    boxes: Any,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
    out: Array | None = None,
) -> Call[Array]:
    """roi_align of rotated boxes. The defaults give the bits of detectron2's ROIAlignRotated.

    Args:
        boxes: [K, 6] of any floating type, with rows [batch index, cx, cy, w, h, angle]; a list of
            such rows; or a list of one [L, 5] array an image.
        aligned: Shifts boxes by half a cell, and refuses a negative size. Otherwise sizes are
            raised to one cell.
        radians: Angles are in radians, as in mmcv and OpenVINO, and not in degrees.
        clockwise: A positive angle turns a box clockwise on the screen, where y points down.

    The other arguments and the result are those of roi_align.
    """
    sampling = _sampling(sampling_ratio, aligned, radians, clockwise)
    return map_call(_options(output_size, spatial_scale, sampling).plan, x, boxes, out, columns=6)


@operator
def roi_align_rotated_backward(
    grad_output: Array,
    boxes: Any,
    input_shape: Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of roi_align_rotated with respect to x. See roi_align_backward."""
    gradient = borrow("grad_output", grad_output)
    sampling = _sampling(sampling_ratio, aligned, radians, clockwise)
    planner = _options(bins_of(gradient), spatial_scale, sampling).plan_backward
    return map_gradient_call(planner, gradient, boxes, input_shape, out, columns=6)


@operator
def multilevel_roi_align_rotated(
    features: Sequence[Array],
    boxes: Any,
    output_size: Ints,
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
    levels: Any = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
    out: Array | None = None,
) -> Call[Array]:
    """roi_align_rotated over a pyramid, as multilevel_roi_align has it. A box's area is w * h."""
    sampling = _sampling(sampling_ratio, aligned, radians, clockwise)
    options = _pyramid_options(
        output_size, spatial_scales, sampling, canonical_size, canonical_level
    )
    return pyramid_call(options.plan, features, boxes, levels, out, columns=6)


@operator
def multilevel_roi_align_rotated_backward(
    grad_output: Array,
    boxes: Any,
    input_shapes: Sequence[Sequence[int]],
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
    levels: Any = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
    out: Sequence[Array] | None = None,
) -> Call[list[Array]]:
    """The gradients of multilevel_roi_align_rotated. See multilevel_roi_align_backward."""
    gradient = borrow("grad_output", grad_output)
    sampling = _sampling(sampling_ratio, aligned, radians, clockwise)
    planner = _pyramid_options(
        bins_of(gradient), spatial_scales, sampling, canonical_size, canonical_level
    ).plan_backward
    return pyramid_gradient_call(planner, gradient, boxes, levels, input_shapes, out, columns=6)
