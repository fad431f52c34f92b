"""accelerate()'s kernels for averages, adaptive pools and unpooling.

They decline as those of _replacements.py do. On the CPU they also decline wherever PyTorch's result
has other bits, or comes sooner.
The 1-D operators arrive as 2-D ones. An adaptive average to one cell never arrives: it is a mean().
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit.torch import _adaptive_pool_ops, _avg_pool_ops, _max_unpool_ops
from poolkit.torch._dispatcher import is_channels_last
from poolkit.torch._operator import Operator
from poolkit.torch._replacements import Replacement, Run, on_gpu, tuned, window_for

# By the definition of an average, longer sums are not in PyTorch's order.
_MOST_IN_SCAN_ORDER = 256


def _forward(operator: Operator, planar: bool, tensors: Sequence[Tensor], *options: Any) -> Run:
    """PyTorch's 3-D kernels, and its unpooling on a GPU, work on a planar copy of their input."""
    input, *indices = tensors
    job = tuned(operator, input.new_empty(input.shape) if planar else input, *indices, *options)
    if job is None:
        return None
    count = len(indices)
    return lambda input, *rest: job.run(input.contiguous() if planar else input, *rest[:count])


def _backward(operator: Operator, axes: int, grad: Tensor, input: Tensor, *rest: Any) -> Run:
    """Indices, if there are any, come first in `rest` and last in the call."""
    channels_last = axes == 2 and is_channels_last(input, axes)
    job = tuned(operator, grad, input.shape, channels_last, *rest)
    if job is None or grad.dtype != input.dtype:
        return None
    if isinstance(rest[0], Tensor):
        return lambda grad, *rest: job.run(grad, rest[-1])
    return lambda grad, *_: job.run(grad)


def _sums_as_pytorch(axes: int, input: Tensor, sides: Sequence[int]) -> bool:
    """In 3-D, PyTorch refuses half precision or sums in it."""
    return math.prod(sides) <= _MOST_IN_SCAN_ORDER and (axes == 2 or input.dtype == torch.float32)


def _is_faster(channels: int, kernel: int, stride: int) -> bool:
    """Empirical, by width: past a stride of 2 lanes take channels, and gaps are read as well."""
    return stride <= 2 or (channels >= 4 and stride <= 16 * kernel)


def _avg_options(
    axes: int,
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> tuple[Any, ...] | None:
    window = window_for(axes, input, kernel_size, stride, padding)
    if window is None:
        return None
    sides = zip(input.shape[-axes:], window.kernel_size, strict=False)
    if axes == 3 and any(extent < kernel for extent, kernel in sides):  # PyTorch refuses it.
        return None
    channels = math.prod(input.shape[-axes - 1 : -axes])
    if not on_gpu(input) and not (
        _sums_as_pytorch(axes, input, window.kernel_size)
        and _is_faster(channels, window.kernel_size[-1], window.stride[-1])
        # It never gives -0 for a sum of 0, and may keep only 32 bits of the divisor.
        and (divisor is None or 0 < divisor < 2**31)
    ):
        return None
    return *window[:3], ceil_mode, count_include_pad, divisor


def _avg_pool(axes: int, input: Tensor, *given: Any) -> Run:
    options = _avg_options(axes, input, *given)
    if options is None:
        return None
    return _forward(_avg_pool_ops.avg_pool, axes == 3, [input], *options)


def _avg_pool_backward(axes: int, grad: Tensor, input: Tensor, *given: Any) -> Run:
    options = _avg_options(axes, input, *given)
    if options is None:
        return None
    return _backward(_avg_pool_ops.avg_pool_backward, axes, grad, input, *options)


def _takes_bins(axes: int, input: Tensor, size: Sequence[int]) -> bool:
    if len(size) != axes or 0 in size or input.dim() < axes:
        return False
    if on_gpu(input):
        return True
    pairs = zip(input.shape[-axes:], size, strict=True)
    longest_bins = [-((math.gcd(cells, bins) - cells - bins) // bins) for cells, bins in pairs]
    # For channels-last images, it divides once by the area.
    divides_by_axis = axes == 3 or not is_channels_last(input, axes)
    return divides_by_axis and _sums_as_pytorch(axes, input, longest_bins)


def _adaptive_avg_pool(axes: int, input: Tensor, size: Sequence[int]) -> Run:
    if not _takes_bins(axes, input, size):
        return None
    return _forward(_adaptive_pool_ops.adaptive_avg_pool, axes == 3, [input], size)


def _adaptive_avg_pool_backward(axes: int, grad: Tensor, input: Tensor) -> Run:
    size = list(grad.shape[-axes:])
    if not _takes_bins(axes, input, size):
        return None
    return _backward(_adaptive_pool_ops.adaptive_avg_pool_backward, axes, grad, input, size)


def _adaptive_max_pool(axes: int, input: Tensor, size: Sequence[int]) -> Run:
    if len(size) != axes:
        return None
    return _forward(_adaptive_pool_ops.adaptive_max_pool_with_indices, axes == 3, [input], size)


def _adaptive_max_pool_backward(axes: int, grad: Tensor, input: Tensor, indices: Tensor) -> Run:
    if indices.dtype != torch.int64:
        return None
    operator, size = _adaptive_pool_ops.adaptive_max_pool_backward, list(grad.shape[-axes:])
    return _backward(operator, axes, grad, input, indices, size)


def _max_unpool(
    axes: int,
    input: Tensor,
    indices: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0),
) -> Run:
    """Its gradient stays PyTorch's, which gives one to each of equal indices."""
    is_valid = len(size) == len(stride) == len(padding) == axes and min(stride) > 0
    if not is_valid or indices.dtype != torch.int64:
        return None
    unpool = _forward(
        _max_unpool_ops.max_unpool, axes == 3 or on_gpu(input), [input, indices], size
    )
    if unpool is None or on_gpu(input):
        return unpool

    def run(*arguments: Any) -> Any:
        try:
            return None if torch.are_deterministic_algorithms_enabled() else unpool(*arguments)
        except ValueError:  # An index outside the plane.
            return None

    return run


_FAMILIES: dict[str, Replacement] = {
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
    "_adaptive_avg_pool{}d": _adaptive_avg_pool,
    "_adaptive_avg_pool{}d_backward": _adaptive_avg_pool_backward,
    "adaptive_max_pool{}d": _adaptive_max_pool,
    "adaptive_max_pool{}d_backward": _adaptive_max_pool_backward,
    "max_unpool{}d": _max_unpool,
}

KERNELS: dict[str, Replacement] = {
    f"aten::{name.format(axes)}": functools.partial(kernel, axes)
    for name, kernel in _FAMILIES.items()
    for axes in (2, 3)
}
