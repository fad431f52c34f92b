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
from poolkit.torch._dispatcher import Derivative, Operator, is_channels_last
from poolkit.torch._job import Job, empty_like, has_fixed_shape, plan_on_host, remembered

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


def keeps_channels_last(input: Tensor, axes: int) -> bool:
    return input.dim() == axes + 2 and is_channels_last(input)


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


def _empty_results(input: Tensor, indices: IndexKind, window: Window) -> list[Tensor]:
    options = window.options(indices)
    if has_fixed_shape(input):
        descs = plan_on_host(options.plan, {"input": input}).results
        shape = descs[0].shape
    else:
        # One window's span always fits, and is enough to check the rest and learn the types.
        spans = [max(dilation * (kernel - 1), 0) + 1 for kernel, _, _, dilation in window.axes()]
        sizes = ([1] * input.dim() + spans)[len(spans) :]
        stand_in = input.new_empty(()).expand(sizes)
        descs = plan_on_host(options.plan, {"input": stand_in}).results
        shape = _symbolic_shape(input, window)
    channels_last = keeps_channels_last(input, len(window.stride))
    return [empty_like(input, shape, channels_last, dtype_of(desc)) for desc in descs]


@remembered
def forward_job(input: Tensor, indices: IndexKind, *window: Any) -> Job:
    planner = Window(*window).options(indices).plan
    # The library keeps a layout too, but PyTorch's rule differs for views and axes of length 1.
    results = _empty_results(input, indices, Window(*window))
    job = Job(planner, {"input": input}, results)
    if job.is_tuned:
        return job
    # A view with gaps along every axis is quicker copied than left to the scalar loops.
    on_copy = Job(planner, {"input": input.new_empty(input.shape)}, results, densify=True)
    return on_copy if on_copy.is_tuned else job


@remembered
def backward_job(
    grad: Tensor,
    shape: Sequence[int],
    channels_last: bool,
    indices: Tensor,
    in_window: bool,
    *window: Any,
) -> Job:
    return Job(
        Window(*window).options(_kind(in_window)).plan_backward,
        {"grad": grad, "indices": indices},
        [empty_like(grad, shape, channels_last)],
    )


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


def _derivative(
    shape: Sequence[int], channels_last: bool, indices: Tensor, in_window: bool, *window: Any
) -> Derivative:
    def pick_maxima(tangent: Tensor, indices: Tensor) -> Tensor:
        cells = _cells_in_plane(indices, shape, Window(*window)) if in_window else indices
        leading = tangent.shape[: -len(window[0])]
        planes = tangent.reshape(*leading, math.prod(shape[len(leading) :]))
        picked = planes.gather(-1, cells.clamp(min=0).flatten(len(leading)))
        return picked.view(cells.shape).masked_fill(cells < 0, 0)

    def spread(grad: Tensor, indices: Tensor) -> Any:
        return max_pool_backward(grad, shape, channels_last, indices, in_window, *window)

    return Derivative(pick_maxima, spread, [indices])


# Every plane is pooled alone, so vmap's axis joins the first axis, whether that is N or C.


def _join(tensor: Tensor, axis: int | None, count: int) -> Tensor:
    stacked = tensor.expand(count, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
    return stacked.flatten(0, 1)


def _vmap_forward(operator: Operator, info: Any, axes: Any, input: Tensor, *rest: Any) -> Any:
    leading = input.movedim(axes[0], 0).shape[:2]
    results = operator(_join(input, axes[0], info.batch_size), *rest)
    if isinstance(results, Tensor):
        return results.unflatten(0, leading), 0
    return tuple(result.unflatten(0, leading) for result in results), (0, 0)


def _vmap_backward(
    info: Any, axes: Any, grad: Tensor, shape: Any, channels_last: bool, indices: Tensor, *rest: Any
) -> Any:
    count = info.batch_size
    joined = max_pool_backward(
        _join(grad, axes[0], count),
        [count * shape[0], *shape[1:]],
        channels_last,
        _join(indices, axes[3], count),
        *rest,
    )
    return joined.unflatten(0, (count, shape[0])), 0


max_pool: Operator = Operator(
    f"max_pool(Tensor input, {_WINDOW}) -> Tensor",
    kernel=lambda input, *window: forward_job(input, IndexKind.none, *window).run(input),
    fake=lambda input, *window: _empty_results(input, IndexKind.none, Window(*window))[0],
    when_training=lambda input, *window: max_pool_with_indices(input, True, *window)[0],
    as_onnx=_onnx.max_pool,
    vmap=lambda *arguments: _vmap_forward(max_pool, *arguments),
)

max_pool_with_indices: Operator = Operator(
    f"max_pool_with_indices(Tensor input, bool in_window, {_WINDOW}) -> (Tensor, Tensor)",
    kernel=lambda input, in_window, *window: forward_job(input, _kind(in_window), *window).run(
        input
    ),
    fake=lambda input, in_window, *window: tuple(
        _empty_results(input, _kind(in_window), Window(*window))
    ),
    derivative=lambda results, input, in_window, *window: _derivative(
        input.shape, keeps_channels_last(input, len(window[0])), results[1], in_window, *window
    ),
    as_onnx=_onnx.max_pool_with_indices,
    vmap=lambda *arguments: _vmap_forward(max_pool_with_indices, *arguments),
)

max_pool_backward: Operator = Operator(
    "max_pool_backward(Tensor grad, SymInt[] input_shape, bool channels_last, Tensor indices, "
    f"bool in_window, {_WINDOW}) -> Tensor",
    kernel=lambda grad, shape, channels_last, indices, *rest: backward_job(
        grad, shape, channels_last, indices, *rest
    ).run(grad, indices),
    fake=lambda grad, shape, channels_last, *_: empty_like(grad, shape, channels_last),
    derivative=lambda _, grad, *rest: _derivative(*rest).transposed(),
    vmap=_vmap_backward,
)
