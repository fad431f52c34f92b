"""torch.ops.poolkit's max pooling. The length of kernel_size is the number of spatial axes.

With `in_window`, indices count within their window and mostly take one byte; otherwise they are
PyTorch's, int64 within a channel's plane.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from poolkit import _native
from poolkit._native import IndexKind
from poolkit._tensors import dtype_of
from poolkit.torch import _onnx
from poolkit.torch._dispatcher import is_channels_last
from poolkit.torch._job import empty_like, has_fixed_shape, plan_on_host
from poolkit.torch._linear import Transpose
from poolkit.torch._operator import Operator

_WINDOW = "int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode"
_EXPLICIT = _native.Padding.explicit


class Window(NamedTuple):
    """The operators' last arguments, each list with one entry an axis."""

    kernel_size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    ceil_mode: bool

    def options(self, indices: IndexKind) -> _native.MaxPool:
        kernel_size, stride, padding, dilation, ceil_mode = self
        return _native.MaxPool(
            kernel_size, stride, padding, (), _EXPLICIT, dilation, ceil_mode, indices
        )

    def axes(self) -> list[tuple[int, int, int, int]]:
        return list(zip(self.kernel_size, self.stride, self.padding, self.dilation, strict=True))


def _kind(in_window: bool) -> IndexKind:
    return IndexKind.window if in_window else IndexKind.plane


def _symbolic_shape(input: Tensor, window: Window) -> list[int]:
    """The library's count of windows, restated for sizes that are symbols."""
    shape = list(input.shape)
    for axis, (kernel, stride, pad, dilation) in enumerate(window.axes(), -len(window.stride)):
        travel = shape[axis] + 2 * pad - dilation * (kernel - 1) - 1
        if window.ceil_mode:
            last = (travel + stride - 1) // stride
            starting_on_data = (shape[axis] + pad + stride - 1) // stride
            shape[axis] = torch.sym_max(last, torch.sym_min(last + 1, starting_on_data))
        else:
            shape[axis] = travel // stride + 1
    return shape


def _empty_results(input: Tensor, indices: IndexKind, *options: Any) -> tuple[Tensor, ...]:
    window = Window(*options)
    planner, axes = window.options(indices).plan, len(window.stride)
    if has_fixed_shape(input):
        descs = plan_on_host(planner, {"input": input}).results
        shape = descs[0].shape
    else:
        # One window's span always fits, and is enough to check the rest and learn the types.
        spans = [max(dilation * (kernel - 1), 0) + 1 for kernel, _, _, dilation in window.axes()]
        stand_in = input.new_empty(()).expand(([1] * input.dim() + spans)[axes:])
        descs = plan_on_host(planner, {"input": stand_in}).results
        shape = _symbolic_shape(input, window)
    channels_last = is_channels_last(input, axes)
    return tuple(empty_like(input, shape, channels_last, dtype_of(desc)) for desc in descs)


def _cells_in_plane(indices: Tensor, extents: Sequence[int], window: Window) -> Tensor:
    """Turns indices within windows into indices within the plane; -1 for none or for padding."""
    taps = indices.long()
    no_cell = (taps < 0) | (taps >= math.prod(window.kernel_size))
    cells, step = torch.zeros_like(taps), 1
    for back, (kernel, stride, pad, dilation) in enumerate(reversed(window.axes())):
        starts = torch.arange(indices.shape[-1 - back], device=indices.device) * stride - pad
        along = starts.view(-1, *[1] * back) + taps % kernel * dilation
        extent = extents[-1 - back]
        no_cell = no_cell | (along < 0) | (along >= extent)
        cells, taps, step = cells + along * step, taps // kernel, step * extent
    return cells.masked_fill(no_cell, -1)


def _pick_maxima(input: Tensor, indices: Tensor, in_window: bool, *window: Any) -> Tensor:
    cells = _cells_in_plane(indices, input.shape, Window(*window)) if in_window else indices
    first_axis = -len(window[0])
    picked = input.flatten(first_axis).gather(-1, cells.clamp(min=0).flatten(first_axis))
    return picked.view(cells.shape).masked_fill(cells < 0, 0)


def _pool_quantized(input: Tensor, *window: Any) -> Tensor:
    pooled = max_pool(input.int_repr(), *window)
    return torch._make_per_tensor_quantized_tensor(pooled, input.q_scale(), input.q_zero_point())


max_pool: Operator = Operator(
    f"max_pool(Tensor input, {_WINDOW}) -> Tensor",
    planner=lambda *window: Window(*window).options(IndexKind.none).plan,
    empty=lambda input, *window: _empty_results(input, IndexKind.none, *window)[0],
    when_training=lambda input, *window: max_pool_with_indices(input, True, *window)[0],
    as_onnx=_onnx.max_pool,
    quantized=_pool_quantized,
    densify=True,
)

max_pool_with_indices: Operator = Operator(
    f"max_pool_with_indices(Tensor input, bool in_window, {_WINDOW}) -> (Tensor, Tensor)",
    planner=lambda in_window, *window: Window(*window).options(_kind(in_window)).plan,
    empty=lambda input, in_window, *window: _empty_results(input, _kind(in_window), *window),
    derivative=lambda results, input, *options: max_pool_backward.derivative_at(
        input, results[1], *options
    ),
    as_onnx=_onnx.max_pool_with_indices,
    densify=True,
)

max_pool_backward: Transpose = Transpose(
    "max_pool_backward",
    f"Tensor indices, bool in_window, {_WINDOW}",
    linear=_pick_maxima,
    planner=lambda in_window, *window: Window(*window).options(_kind(in_window)).plan_backward,
)
