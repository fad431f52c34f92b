"""torch.ops.poolkit's max pooling. The length of kernel_size is the number of spatial axes.

With `in_window`, indices count within their window and mostly take one byte; otherwise they are
PyTorch's, int64 within a channel's plane.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit import _native
from poolkit._native import IndexKind
from poolkit.torch import _onnx
from poolkit.torch._errors import raising_runtime_errors
from poolkit.torch._linear import Transpose
from poolkit.torch._operator import Operator
from poolkit.torch._quantized import integers_like, quantized_like
from poolkit.torch._windows import Window, empty_windows, pick_cells

_WINDOW = "int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode"


def _options(in_window: bool | None, *window: Any) -> _native.MaxPool:
    """`in_window` is None for no indices."""
    kind = {None: IndexKind.none, False: IndexKind.plane, True: IndexKind.window}[in_window]
    kernel_size, stride, padding, dilation, ceil_mode = window
    rule = _native.Padding.explicit
    return _native.MaxPool(kernel_size, stride, padding, (), rule, dilation, ceil_mode, kind)


def _empty_results(input: Tensor, in_window: bool | None, *options: Any) -> tuple[Tensor, ...]:
    return empty_windows(_options(in_window, *options).plan, input, Window(*options))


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
    return pick_cells(input, cells, len(window[0]))


@raising_runtime_errors
def _pool_quantized(input: Tensor, *window: Any) -> Tensor:
    return quantized_like(input, max_pool.job(integers_like(input), *window).run(input))


max_pool: Operator = Operator(
    f"max_pool(Tensor input, {_WINDOW}) -> Tensor",
    planner=lambda *window: _options(None, *window).plan,
    empty=lambda input, *window: _empty_results(input, None, *window)[0],
    when_training=lambda input, *window: max_pool_with_indices(input, True, *window)[0],
    as_onnx=_onnx.max_pool,
    quantized=_pool_quantized,
    densify=True,
)

max_pool_with_indices: Operator = Operator(
    f"max_pool_with_indices(Tensor input, bool in_window, {_WINDOW}) -> (Tensor, Tensor)",
    planner=lambda *options: _options(*options).plan,
    empty=_empty_results,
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
    planner=lambda *options: _options(*options).plan_backward,
)
