"""The shapes and layouts of results that have one element a window."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from poolkit.torch._dispatcher import is_channels_last
from poolkit.torch._job import empty_like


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
