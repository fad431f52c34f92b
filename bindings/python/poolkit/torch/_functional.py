"""The functions of poolkit.torch: the originals' argument forms, turned into operator calls."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from poolkit._arguments import Ints, integer, per_axis
from poolkit.torch import _max_pool_ops, _roi_ops

#: [K, 5] with rows [batch index, x1, y1, x2, y2], or one [L, 4] tensor an image.
Boxes: TypeAlias = Tensor | Sequence[Tensor]


def _per_axis(name: str, value: Ints, axes: int) -> list[int]:
    # The usual forms come first, for speed.
    if type(value) is int:
        return [value] * axes
    if type(value) is tuple and [*map(type, value)] == [int] * axes:
        return list(value)
    return per_axis(name, value, axes, integer)


def as_rows(boxes: Boxes, features: Tensor) -> Tensor:
    """Boxes of either form as [K, 5]."""
    if not isinstance(boxes, list | tuple):
        return boxes  # type: ignore[return-value]
    rows = [features.new_empty((0, 5), dtype=torch.float32)] if len(boxes) == 0 else []
    for image, corners in enumerate(boxes):
        if corners.dim() != 2 or corners.shape[1] != 4:
            raise ValueError(f"boxes[{image}] has shape {list(corners.shape)}, but must be [L, 4]")
        if corners.dtype in (torch.float16, torch.bfloat16):
            corners = corners.float()  # bfloat16 cannot count images beyond 256.
        rows.append(torch.cat([torch.full_like(corners[:, :1], image), corners], dim=1))
    return rows[0] if len(rows) == 1 else torch.cat(rows)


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
        boxes: [K, 5] with rows [batch index, x1, y1, x2, y2], or one [L, 4] tensor an image. Their
            floating type need not be that of `input`, and they get no gradient.
        output_size: Bins per box: one number, or (height, width).
        spatial_scale: Cells of `input` per unit of box coordinate.
        sampling_ratio: Samples per bin and axis. Zero or less means ceil(bin size).
        aligned: Shifts boxes by half a cell, and lets them be smaller than one.

    Returns:
        [K, C, height, width], of the type of `input`.
    """
    size = _per_axis("output_size", output_size, 2)
    ratio = (
        sampling_ratio if type(sampling_ratio) is int else integer("sampling_ratio", sampling_ratio)
    )
    tensors = input, as_rows(boxes, input)
    pooled: Tensor = _roi_ops.roi_align.call_on(
        tensors, *tensors, size, float(spatial_scale), ratio, bool(aligned)
    )
    return pooled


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
    """poolkit.multilevel_roi_align with autograd. `boxes` take either form of roi_align's."""
    if len(features) == 0:
        raise ValueError("features is empty, but must have one map a level")
    pooled: Tensor = _roi_ops.multilevel_roi_align(
        list(features),
        as_rows(boxes, features[0]),
        levels,
        _per_axis("output_size", output_size, 2),
        list(spatial_scales),
        sampling_ratio,
        aligned,
        canonical_size,
        canonical_level,
    )
    return pooled


def roi_pool(input: Tensor, boxes: Boxes, output_size: Ints, spatial_scale: float = 1.0) -> Tensor:
    """torchvision.ops.roi_pool. The arguments and the result are those of roi_align."""
    size = _per_axis("output_size", output_size, 2)
    tensors = input, as_rows(boxes, input)
    pooled: Tensor = _roi_ops.roi_pool.call_on(tensors, *tensors, size, float(spatial_scale))
    return pooled


def make_window(
    axes: int, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil: bool
) -> tuple[list[int], list[int], list[int], list[int], bool]:
    kernel = _per_axis("kernel_size", kernel_size, axes)
    default_stride = stride is None or (isinstance(stride, list | tuple) and len(stride) == 0)
    return (
        kernel,
        kernel if stride is None or default_stride else _per_axis("stride", stride, axes),
        _per_axis("padding", padding, axes),
        _per_axis("dilation", dilation, axes),
        bool(ceil),
    )


def _max_pool(input: Tensor, window: Sequence[Any], return_indices: bool) -> Any:
    if return_indices:
        return _max_pool_ops.max_pool_with_indices.call_on((input,), input, False, *window)
    return _max_pool_ops.max_pool.call_on((input,), input, *window)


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
    window = make_window(1, kernel_size, stride, padding, dilation, ceil_mode)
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
    window = make_window(2, kernel_size, stride, padding, dilation, ceil_mode)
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
    # CPU autocast widens the input of this one form of PyTorch's, and later layers may rely on it.
    widens = torch.is_autocast_enabled("cpu") and not return_indices
    if widens and input.is_cpu and input.dtype in (torch.float16, torch.bfloat16):
        input = input.float()
    window = make_window(3, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(input, window, return_indices)
