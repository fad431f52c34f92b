"""ROIAlign of volumes on arrays."""

from collections.abc import Sequence
from typing import Any

from poolkit import _native
from poolkit._arguments import Ints, Reals, integer, per_axis, real
from poolkit._arrays import borrow
from poolkit._call import Array, Call, bins_of, operator
from poolkit._region_calls import map_call, map_gradient_call, sampling_options


def _options(size: Ints, scale: Reals, ratio: int, aligned: bool) -> _native.RoiAlign3d:
    depth, height, width = per_axis("output_size", size, 3, integer)
    scale_z, scale_y, scale_x = per_axis("spatial_scale", scale, 3, real)
    sampling = sampling_options(ratio, aligned)
    return _native.RoiAlign3d(depth, height, width, scale_z, scale_y, scale_x, *sampling)


@operator
def roi_align3d(
    x: Array,
    boxes: Any,
    output_size: Ints,
    spatial_scale: Reals = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """Pools each box of a volume into a grid of bins by trilinear sampling.

    Each axis follows the rules of roi_align, whose other arguments it shares.

    Args:
        x: Features [N, C, D, H, W] of a floating type, with any strides.
        boxes: [K, 7] of any floating type, with rows [batch index, x1, y1, z1, x2, y2, z2], where
            x runs along W and z along D; a list of such rows; or a list of one [L, 6] array an
            image.
        output_size: Bins per box: one number, or (depth, height, width).
        spatial_scale: Cells of x per unit of box coordinate: one number, or (depth, height, width).

    Returns:
        [K, C, depth, height, width], planar unless `out` says otherwise.
    """
    options = _options(output_size, spatial_scale, sampling_ratio, aligned)
    return map_call(options.plan, x, boxes, out, columns=7)


@operator
def roi_align3d_backward(
    grad_output: Array,
    boxes: Any,
    input_shape: Sequence[int],
    spatial_scale: Reals = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of roi_align3d with respect to x. See roi_align_backward."""
    gradient = borrow("grad_output", grad_output)
    options = _options(bins_of(gradient, 3), spatial_scale, sampling_ratio, aligned)
    return map_gradient_call(options.plan_backward, gradient, boxes, input_shape, out, columns=7)
