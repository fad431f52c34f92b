"""Averages, adaptive pooling and unpooling as standard ONNX nodes.

What no pooling node can do is done one axis at a time, on a table of each window's cells.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from poolkit.torch import _onnx
from poolkit.torch._onnx_nodes import cast, if_static, needed_opsets, node, widened


class _Taps(NamedTuple):
    """[windows, taps] along one axis. A tap that is not real names some cell all the same."""

    cells: Tensor
    is_real: Tensor


def _bins(planes: Tensor, size: Sequence[int]) -> list[_Taps]:
    def along(extent: int, count: int) -> _Taps:
        starts = torch.arange(count, device=planes.device)[:, None] * extent
        last = (starts + extent - 1) // count
        cells = starts // count + torch.arange(extent // count + 2, device=planes.device)
        return _Taps(torch.where(cells > last, last, cells), cells <= last)

    return list(map(along, planes.shape[2:], size))


def _gathered(planes: Tensor, axis: int, cells: Tensor) -> Tensor:
    opsets = {"pooling without a pooling node": 11}
    shape = [*planes.shape[:axis], *cells.shape, *planes.shape[axis + 1 :]]
    return node("Gather", [planes, cells], {"axis": axis}, shape, [planes.dtype], opsets)[0]


def _sums(planes: Tensor, taps: Sequence[_Taps]) -> Tensor:
    for axis, (cells, is_real) in enumerate(taps, 2):
        keep = is_real[(..., *[None] * (planes.dim() - 1 - axis))]
        planes = _gathered(planes, axis, cells).masked_fill(~keep, 0).sum(axis + 1)
    return planes


def _counts(masks: Sequence[Tensor], like: Tensor) -> Any:
    """Each window's number of taps that the masks of its axes hold, and at least 1."""
    along = [mask.to(like.dtype).sum(1) for mask in reversed(masks)]
    return math.prod(n.masked_fill(n == 0, 1).view(-1, *[1] * back) for back, n in enumerate(along))


def _planes(input: Tensor, axes: int) -> Tensor:
    return widened(input if input.dim() == axes + 2 else input[None], input)


def _like(input: Tensor, planes: Tensor) -> Tensor:
    return cast(planes if planes.dim() == input.dim() else planes[0], input.dtype)


def _global(name: str, input: Tensor, planes: Tensor) -> Tensor:
    shape, opsets = [*planes.shape[:2], *[1] * (planes.dim() - 2)], needed_opsets({name: 1}, input)
    return _like(input, node(name, [planes], {}, shape, [planes.dtype], opsets)[0])


def _is_global(planes: Tensor, size: Sequence[int]) -> bool:
    """ONNX Runtime has neither global nodes nor AveragePool for float64."""
    return planes.dtype == torch.float32 and all(type(n) is int and n == 1 for n in size)


def avg_pool(
    input: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    planes = _planes(input, len(kernel))
    windows = _onnx.Windows(kernel, stride, padding, [1] * len(kernel), ceil_mode)
    counts, pads = windows.counts(planes), windows.before + windows.after
    counts_pads = count_include_pad and any(padding)
    has_node = windows.node_pads and planes.dtype == torch.float32
    # ONNX Runtime 1.24 counts pads rightly only if all are equal.
    is_one_node = has_node and divisor is None and (not counts_pads or len({*pads}) == 1)
    if has_node:
        attributes = {"kernel_shape": windows.kernel, "strides": windows.stride, "pads": pads}
        [means] = node(
            "AveragePool",
            [planes],
            attributes | {"count_include_pad": int(counts_pads and is_one_node)},
            [*planes.shape[:2], *counts],
            [planes.dtype],
            needed_opsets({"average pooling": 7} if is_one_node else {"this divisor": 11}, input),
        )
        if is_one_node:
            return _like(input, means)

    taps, counted = [], []
    for axis, extent in enumerate(planes.shape[2:]):
        starts = torch.arange(counts[axis], device=planes.device) * stride[axis] - padding[axis]
        cells = starts[:, None] + torch.arange(kernel[axis], device=planes.device)
        is_real = (cells >= 0) & (cells < extent)
        taps.append(_Taps(cells.masked_fill(~is_real, 0), is_real))
        counted.append(cells < extent + padding[axis] if count_include_pad else is_real)
    divisors = divisor or _counts(counted, planes)
    if has_node:
        return _like(input, means * (_counts([one.is_real for one in taps], planes) / divisors))
    return _like(input, _sums(planes, taps) / divisors)


def _adaptive(planes: Tensor, size: Sequence[int], on_windows: Any, on_bins: Any) -> Any:
    """Sizes that divide, and always will, make the bins windows."""

    def tiled(sizes: list[int]) -> Any:
        kernel, rest = zip(*map(divmod, sizes[: len(size)], sizes[len(size) :]), strict=True)
        return None if any(rest) else on_windows(kernel)

    return if_static([*planes.shape[2:], *size], tiled, lambda: on_bins(_bins(planes, size)))


def adaptive_avg_pool(input: Tensor, size: Sequence[int]) -> Tensor:
    planes = _planes(input, len(size))
    if _is_global(planes, size):
        return _global("GlobalAveragePool", input, planes)

    def on_windows(kernel: Sequence[int]) -> tuple[Tensor]:
        return (avg_pool(input, kernel, kernel, [0] * len(size), False, False, None),)

    def on_bins(taps: list[_Taps]) -> tuple[Tensor]:
        counts = _counts([one.is_real for one in taps], planes)
        return (_like(input, _sums(planes, taps) / counts),)

    means: Tensor = _adaptive(planes, size, on_windows, on_bins)[0]
    return means


def _adaptive_max_pool(input: Tensor, size: Sequence[int], with_indices: bool) -> Any:
    _onnx.refuse_int64(input)
    planes = _planes(input, len(size))
    if _is_global(planes, size) and not with_indices:
        return (_global("GlobalMaxPool", input, planes),)

    def on_windows(kernel: Sequence[int]) -> tuple[Tensor, ...]:
        windows = _onnx.Windows(kernel, kernel, [0] * len(size), [1] * len(size), False)
        return _onnx.maxima(input, windows, with_indices)

    def on_bins(taps: list[_Taps]) -> tuple[Tensor, ...]:
        values, extents = planes, planes.shape[2:]
        indices = torch.arange(math.prod(extents), device=planes.device).view(extents)
        indices = indices.expand_as(planes)
        # The last axis goes first, so that ties go to the first cell in scan order.
        for axis, (cells, _) in reversed(list(enumerate(taps, 2))):
            values, tap = _gathered(values, axis, cells).max(axis + 1)
            if with_indices:
                picked = _gathered(indices, axis, cells).gather(axis + 1, tap.unsqueeze(axis + 1))
                indices = picked.squeeze(axis + 1)
        indices = indices if planes.dim() == input.dim() else indices[0]
        return (_like(input, values), indices)[: 1 + with_indices]

    return _adaptive(planes, size, on_windows, on_bins)


adaptive_max_pool_with_indices = partial(_adaptive_max_pool, with_indices=True)


def adaptive_max_pool(input: Tensor, size: Sequence[int]) -> Any:
    return _adaptive_max_pool(input, size, False)[0]


def max_unpool(input: Tensor, indices: Tensor, size: Sequence[int]) -> Tensor:
    """ONNX's MaxUnpool counts indices through the whole tensor, and does not check them."""
    outer, pooled = input.shape[: -len(size)], math.prod(input.shape[-len(size) :])
    values = cast(input, torch.float32) if input.dtype == torch.bfloat16 else input
    cells = cast(indices, torch.int64).reshape(*outer, pooled)
    # A negative index would count from the end. One that is too large fails the run.
    cells = cells.masked_fill(cells < 0, 2**62)
    operands = [values.new_zeros(*outer, math.prod(size)), cells, values.reshape(*outer, pooled)]
    opsets = needed_opsets({"unpooling": 11}, input)
    [whole] = node(
        "ScatterElements", operands, {"axis": -1}, operands[0].shape, [values.dtype], opsets
    )
    return cast(whole.reshape(*outer, *size), input.dtype)
