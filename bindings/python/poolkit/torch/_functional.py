"""The functions of poolkit.torch: the originals' argument forms, turned into operator calls."""

from collections.abc import Sequence
from typing import Any

import torch.fx
from torch import Tensor

from poolkit._arguments import Ints
from poolkit.torch import _forms, _max_pool_ops, _roi_ops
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
