"""The functions of poolkit.torch: the originals' argument forms, turned into operator calls."""

from collections.abc import Sequence
from typing import Any

import torch.fx
from torch import Tensor

from poolkit._arguments import Ints, OutputSize, Reals
from poolkit.torch import (
    _adaptive_pool_ops,
    _avg_pool_ops,
    _forms,
    _max_pool_ops,
    _max_unpool_ops,
    _roi_ops,
)
from poolkit.torch._errors import BadValue
from poolkit.torch._forms import Boxes


def roi_align(
    input: Tensor,
    boxes: Boxes,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """torchvision.ops.roi_align, with a gradient that has the same bits on every run.

    Args:
        input: Features [N, C, H, W] of a floating type.
        boxes: [K, 5] with rows [batch index, x1, y1, x2, y2], a list of such rows, or a list of
            one [L, 4] tensor an image. Their type need not be that of `input`, and they get no
            gradient.
        output_size: Bins per box: one number, or (height, width).
        spatial_scale: Cells of `input` per unit of box coordinate.
        sampling_ratio: Samples per bin and axis. Zero or less means ceil(bin size).
        aligned: Shifts boxes by half a cell, and lets them be smaller than one.

    Returns:
        [K, C, height, width], of the type of `input`.
    """
    rows, size = _forms.rows(boxes, input), _forms.sizes("output_size", output_size, 2)
    pooled: Tensor = _roi_ops.roi_align(input, rows, size, spatial_scale, sampling_ratio, aligned)
    return pooled


@torch.fx.wrap
def _as_list(features: Sequence[Tensor]) -> list[Tensor]:
    if len(features) == 0:
        raise BadValue("features is empty, but must have one map a level")
    return list(features)


def multilevel_roi_align(
    features: Sequence[Tensor],
    boxes: Boxes,
    output_size: Ints,
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    levels: Tensor | None = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
) -> Tensor:
    """poolkit.multilevel_roi_align with autograd. `boxes` take any form of roi_align's."""
    maps = _as_list(features)
    pooled: Tensor = _roi_ops.multilevel_roi_align(
        maps,
        _forms.rows(boxes, maps[0]),
        levels,
        _forms.sizes("output_size", output_size, 2),
        _forms.reals("spatial_scales", spatial_scales),
        sampling_ratio,
        aligned,
        canonical_size,
        canonical_level,
    )
    return pooled


def roi_align_rotated(
    input: Tensor,
    boxes: Boxes,
    output_size: Ints,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
) -> Tensor:
    """roi_align of rotated boxes. The defaults are detectron2's, and mmcv's needs `radians`.

    Args:
        boxes: [K, 6] with rows [batch index, cx, cy, w, h, angle], a list of such rows, or a list
            of one [L, 5] tensor an image.
        aligned: Shifts boxes by half a cell, and refuses a negative size. Otherwise sizes are
            raised to one cell.
        radians: Angles are in radians, and not in degrees.
        clockwise: A positive angle turns a box clockwise on the screen, where y points down.
    """
    rows, size = _forms.rows(boxes, input, 6), _forms.sizes("output_size", output_size, 2)
    options = spatial_scale, sampling_ratio, aligned, radians, clockwise
    pooled: Tensor = _roi_ops.roi_align_rotated(input, rows, size, *options)
    return pooled


def multilevel_roi_align_rotated(
    features: Sequence[Tensor],
    boxes: Boxes,
    output_size: Ints,
    spatial_scales: Sequence[float],
    sampling_ratio: int = -1,
    aligned: bool = True,
    *,
    radians: bool = False,
    clockwise: bool = False,
    levels: Tensor | None = None,
    canonical_size: float = 224.0,
    canonical_level: int = 4,
) -> Tensor:
    """poolkit.multilevel_roi_align_rotated with autograd. `boxes` are roi_align_rotated's."""
    maps = _as_list(features)
    pooled: Tensor = _roi_ops.multilevel_roi_align_rotated(
        maps,
        _forms.rows(boxes, maps[0], 6),
        levels,
        _forms.sizes("output_size", output_size, 2),
        _forms.reals("spatial_scales", spatial_scales),
        *(sampling_ratio, aligned, radians, clockwise, canonical_size, canonical_level),
    )
    return pooled


def roi_align3d(
    input: Tensor,
    boxes: Boxes,
    output_size: Ints,
    spatial_scale: Reals = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """roi_align of volumes [N, C, D, H, W], which gives [K, C, depth, height, width].

    Args:
        boxes: [K, 7] with rows [batch index, x1, y1, z1, x2, y2, z2], where x runs along W and z
            along D; a list of such rows; or a list of one [L, 6] tensor an image.
        output_size: Bins per box: one number, or (depth, height, width).
        spatial_scale: Cells per unit of box coordinate: one number, or (depth, height, width).
    """
    rows, size = _forms.rows(boxes, input, 7), _forms.sizes("output_size", output_size, 3)
    scale = _forms.scales("spatial_scale", spatial_scale, 3)
    pooled: Tensor = _roi_ops.roi_align3d(input, rows, size, scale, sampling_ratio, aligned)
    return pooled


def roi_pool(input: Tensor, boxes: Boxes, output_size: Ints, spatial_scale: float = 1.0) -> Tensor:
    """torchvision.ops.roi_pool. The arguments and the result are those of roi_align."""
    rows, size = _forms.rows(boxes, input), _forms.sizes("output_size", output_size, 2)
    pooled: Tensor = _roi_ops.roi_pool(input, rows, size, spatial_scale)
    return pooled


def _max_pool(input: Tensor, window: Sequence[Any], return_indices: bool) -> Any:
    if return_indices:
        return _max_pool_ops.max_pool_with_indices(input, False, *window)
    return _max_pool_ops.max_pool(input, *window)


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """torch.nn.functional.max_pool1d of [N, C, L] or [C, L]. See max_pool2d."""
    window = _forms.window(1, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(input, window, return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """torch.nn.functional.max_pool2d of [N, C, H, W] or [C, H, W].

    Channels-last input gives channels-last output. The backward pass keeps one byte per output,
    and not the input. With `return_indices` the result is (values, indices), as max_unpool2d takes
    them.
    """
    window = _forms.window(2, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(input, window, return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """torch.nn.functional.max_pool3d of [N, C, D, H, W] or [C, D, H, W]. See max_pool2d."""
    window = _forms.window(3, kernel_size, stride, padding, dilation, ceil_mode)
    input = input if return_indices else _forms.widened_by_autocast(input)
    return _max_pool(input, window, return_indices)


def _avg_pool(
    axes: int, input: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, *rest: Any
) -> Tensor:
    window = _forms.window(axes, kernel_size, stride, padding, 1, False)[:3]
    pooled: Tensor = _avg_pool_ops.avg_pool(input, *window, *rest)
    return pooled


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """torch.nn.functional.avg_pool1d of [N, C, L] or [C, L]. See avg_pool2d."""
    options = kernel_size, stride, padding, ceil_mode, count_include_pad, None
    return _avg_pool(1, input, *options)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """torch.nn.functional.avg_pool2d of [N, C, H, W] or [C, H, W].

    Channels-last input gives channels-last output. The backward pass keeps no tensor.
    """
    options = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return _avg_pool(2, input, *options)


def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """torch.nn.functional.avg_pool3d of [N, C, D, H, W] or [C, D, H, W]. See avg_pool2d."""
    options = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return _avg_pool(3, _forms.widened_by_autocast(input), *options)


def _adaptive_avg_pool(axes: int, input: Tensor, output_size: OutputSize) -> Tensor:
    size = _forms.adaptive_size(input, output_size, axes)
    pooled: Tensor = _adaptive_pool_ops.adaptive_avg_pool(input, size)
    return pooled


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """torch.nn.functional.adaptive_avg_pool1d of [N, C, L] or [C, L]. See adaptive_avg_pool2d."""
    return _adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """torch.nn.functional.adaptive_avg_pool2d of [N, C, H, W] or [C, H, W].

    None in `output_size` keeps an axis. Channels-last input gives channels-last output.
    """
    return _adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """torch.nn.functional.adaptive_avg_pool3d of [N, C, D, H, W] or [C, D, H, W]."""
    return _adaptive_avg_pool(3, _forms.widened_by_autocast(input), output_size)


def _adaptive_max_pool(axes: int, input: Tensor, output_size: OutputSize, indices: bool) -> Any:
    size = _forms.adaptive_size(input, output_size, axes)
    if indices:
        return _adaptive_pool_ops.adaptive_max_pool_with_indices(input, size)
    return _adaptive_pool_ops.adaptive_max_pool(input, size)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """torch.nn.functional.adaptive_max_pool1d of [N, C, L] or [C, L]. See adaptive_max_pool2d."""
    return _adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """torch.nn.functional.adaptive_max_pool2d of [N, C, H, W] or [C, H, W].

    None in `output_size` keeps an axis. With `return_indices` the result is (values, indices).
    """
    return _adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """torch.nn.functional.adaptive_max_pool3d of [N, C, D, H, W] or [C, D, H, W]."""
    return _adaptive_max_pool(3, _forms.widened_by_autocast(input), output_size, return_indices)


def _max_unpool(axes: int, input: Tensor, indices: Tensor, *options: Any) -> Tensor:
    kernel_size, stride, padding, output_size = options
    window = _forms.window(axes, kernel_size, stride, padding, 1, False)[:3]
    size = _forms.unpooled_size(input, *window, output_size)
    unpooled: Tensor = _max_unpool_ops.max_unpool(_forms.widened_by_autocast(input), indices, size)
    return unpooled


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """torch.nn.functional.max_unpool1d of [N, C, L] or [C, L]. See max_unpool2d."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """torch.nn.functional.max_unpool2d of [N, C, H, W] or [C, H, W].

    Any `output_size` that holds the indices will do. Of equal indices the last wins, and only it
    gets a gradient.
    """
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Tensor:
    """torch.nn.functional.max_unpool3d of [N, C, D, H, W] or [C, D, H, W]. See max_unpool2d."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
