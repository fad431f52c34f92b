"""Max pooling as standard ONNX nodes, in forms that ONNX Runtime gets right."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit.torch._errors import BadType, BadValue
from poolkit.torch._onnx_nodes import cast, exactly, needed_opsets, node, widened


class Windows:
    """A call's windows, with ceil_mode restated as more padding after the data.

    Before opset 22, ONNX infers shapes for ceil_mode without dropping a window that starts past
    the data.
    """

    def __init__(
        self,
        kernel: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        ceil_mode: bool,
    ) -> None:
        self.kernel, self.stride, self.dilation = list(kernel), list(stride), list(dilation)
        self.spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
        self.before = list(padding)
        self.after = [
            max(pad - 1, min(pad + step - 1, span - 1)) if ceil_mode else pad
            for pad, step, span in zip(padding, stride, self.spans, strict=True)
        ]
        pads = list(zip(map(max, self.before, self.after), kernel, dilation, strict=True))
        #: ONNX Runtime takes only pads that are smaller than the kernel.
        self.node_pads = all(pad < size for pad, size, _ in pads)
        self.may_miss_data = any(
            pad > 0 and (pad >= size or step > 1)
            for pad, size, step in zip(padding, kernel, dilation, strict=True)
        )

    def counts(self, planes: Tensor) -> list[int]:
        axes = zip(planes.shape[2:], self.before, self.after, self.spans, self.stride, strict=True)
        return [(n + before + after - span) // step + 1 for n, before, after, span, step in axes]

    def pad(self, planes: Tensor) -> Tensor:
        """Adds the padding that the node cannot."""
        if self.node_pads:
            return planes
        ends = [pad for pair in zip(self.before, self.after, strict=True) for pad in pair[::-1]]
        return torch.nn.functional.pad(planes, ends[::-1], value=-math.inf)

    def pool(self, planes: Tensor, with_indices: bool, opsets: dict[str, int]) -> Sequence[Tensor]:
        """The maxima, and on request their indices in the whole of pad(planes)."""
        attributes = {"kernel_shape": self.kernel, "strides": self.stride}
        if self.node_pads:
            attributes["pads"] = self.before + self.after
        if max(self.dilation) > 1:
            attributes["dilations"], opsets = self.dilation, opsets | {"dilation": 10}
        dtypes = [planes.dtype, torch.int64] if with_indices else [planes.dtype]
        shape = [*planes.shape[:2], *self.counts(planes)]
        return node("MaxPool", [self.pad(planes)], attributes, shape, dtypes, opsets)

    def named_cells(self, planes: Tensor, indices: Tensor) -> Tensor:
        """Turns the indices of pool() into PyTorch's, which count within a plane."""
        extents = planes.shape[2:]
        if self.node_pads:
            return indices % indices.new_full((), math.prod(extents))
        cells = torch.arange(math.prod(extents), device=planes.device).double().view(extents)
        cells = self.pad(cells).flatten().clamp(min=-1).long()
        return cells[indices % indices.new_full((), cells.shape[0])]

    def first_cells(self, planes: Tensor) -> Tensor:
        """The index of each window's first cell within a plane, or -1 if it has none."""
        cells = torch.zeros((), dtype=torch.int64, device=planes.device)
        for axis, count in enumerate(self.counts(planes)):
            extent = planes.shape[2 + axis]
            start = (
                torch.arange(count, device=planes.device) * self.stride[axis] - self.before[axis]
            )
            first = torch.where(start < 0, start % self.dilation[axis], start)
            is_real = (first < extent) & (first - start < self.spans[axis])
            cells = cells.unsqueeze(axis)
            cells = (cells * extent + first).masked_fill(~is_real | (cells < 0), -1)
        return cells


def refuse_int64(input: Tensor) -> None:
    if input.dtype == torch.int64:
        raise BadType(
            "input is int64, which no type of ONNX's MaxPool holds; cast it to int32 or float64"
        )


def maxima(input: Tensor, windows: Windows, with_indices: bool) -> tuple[Tensor, ...]:
    refuse_int64(input)
    is_batched = input.dim() == len(windows.kernel) + 2
    one_node = windows.node_pads and not windows.may_miss_data and not with_indices
    planes = input if one_node and input.dtype == torch.float16 else widened(input, input)
    planes = planes if is_batched else planes[None]
    feature = "return_indices" if with_indices else "this padding"
    opsets = needed_opsets({"max pooling": 1} if one_node else {feature: 11}, input)
    values, *indices = windows.pool(planes, with_indices, opsets)

    if windows.may_miss_data or with_indices:
        # Runtimes disagree on a window with no cell, and find no maximum among the lowest values.
        first = windows.first_cells(planes)
        if with_indices:
            lowest = exactly(torch.finfo(values.dtype).min, values)
            is_lowest = (values == lowest) | (values == -math.inf)
            indices = [torch.where(is_lowest, first, windows.named_cells(planes, indices[0]))]
        # This also keeps the model's outputs from feeding the nodes above. TorchScript's exporter
        # names unrelated extents of outputs alike, so the runtime would share those nodes' buffers.
        nothing = -math.inf if input.is_floating_point() else torch.iinfo(input.dtype).min
        values = values.masked_fill(first < 0, nothing)

    values = cast(values if is_batched else values[0], input.dtype)
    return values, *(index if is_batched else index[0] for index in indices)


def max_pool(input: Tensor, *window: Any) -> Tensor:
    return maxima(input, Windows(*window), False)[0]


def max_pool_with_indices(input: Tensor, in_window: bool, *window: Any) -> tuple[Tensor, ...]:
    if in_window:
        raise BadValue("in_window is True, but ONNX has no indices within a window")
    return maxima(input, Windows(*window), True)
