"""Results that have one element a window: their shapes, their layouts and their indices."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from poolkit._call import Planner
from poolkit._tensors import dtype_of
from poolkit.torch._dispatcher import is_channels_last
from poolkit.torch._job import empty_like, has_fixed_shape, plan_on_host


class Window(NamedTuple):
    """Each list has one entry a spatial axis."""

    kernel_size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    ceil_mode: bool

    def axes(self) -> list[tuple[int, int, int, int]]:
        return list(zip(self.kernel_size, self.stride, self.padding, self.dilation, strict=True))

    def counts(self, input: Tensor) -> list[int]:
        """The library's count of windows on each axis, restated for sizes that are symbols."""
        counts = []
        for axis, (kernel, stride, pad, dilation) in enumerate(self.axes(), -len(self.stride)):
            travel = input.shape[axis] + 2 * pad - dilation * (kernel - 1) - 1
            if self.ceil_mode:
                last = (travel + stride - 1) // stride
                starting_on_data = (input.shape[axis] + pad + stride - 1) // stride
                counts.append(torch.sym_max(last, torch.sym_min(last + 1, starting_on_data)))
            else:
                counts.append(travel // stride + 1)
        return counts


def empty_pooled(input: Tensor, counts: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """`input` with `counts` as its spatial extents, in the layout that PyTorch would give."""
    axes = len(counts)
    return empty_like(input, [*input.shape[:-axes], *counts], is_channels_last(input, axes), dtype)


def empty_windows(planner: Planner, input: Tensor, window: Window) -> tuple[Tensor, ...]:
    """The results of a plan over sliding windows."""
    if has_fixed_shape(input):
        descs = plan_on_host(planner, {"input": input}).results
        counts = descs[0].shape[-len(window.stride) :]
    else:
        # One window's span always fits, and is enough to check the rest and learn the types.
        spans = [max(dilation * (kernel - 1), 0) + 1 for kernel, _, _, dilation in window.axes()]
        stand_in = input.new_empty(()).expand(([1] * input.dim() + spans)[len(spans) :])
        descs = plan_on_host(planner, {"input": stand_in}).results
        counts = window.counts(input)
    return tuple(empty_pooled(input, counts, dtype_of(desc)) for desc in descs)


def pick_cells(input: Tensor, cells: Tensor, axes: int) -> Tensor:
    """The elements at indices within their planes, and 0 for the index -1."""
    picked = input.flatten(-axes).gather(-1, cells.clamp(min=0).flatten(-axes))
    return picked.view(cells.shape).masked_fill(cells < 0, 0)
