"""Kernels with the schemas of PyTorch's and torchvision's operators, for accelerate().

Each returns None for a call that it leaves to the original: one that poolkit would refuse or run
on its scalar reference, and one that the original would refuse, so that its error is kept.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit.torch import _forms, _max_pool_ops, _roi_ops
from poolkit.torch._dispatcher import (
    are_plain,
    is_channels_last,
    is_checkpointing,
    needs_derivative,
)
from poolkit.torch._job import Job, remembered
from poolkit.torch._operator import Operator
from poolkit.torch._windows import Window

_TUNED_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def tuned(operator: Operator, first: Tensor, *arguments: Any) -> Job | None:
    if first.dtype not in _TUNED_TYPES:
        return None
    try:
        job = operator.job(first, *arguments)
    except (TypeError, ValueError):
        return None
    return job if job.is_tuned else None


def window_for(
    axes: int,
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Window | None:
    """The window, if poolkit gives exactly what PyTorch gives. The dispatcher omits defaults."""
    batched = input.dim() == axes + 2
    # PyTorch's layout for these views depends on which of its kernels they reach.
    if (axes == 1 or not batched) and not input.is_contiguous():
        return None
    try:
        window = Window(*_forms.window(axes, kernel_size, stride, padding, dilation, ceil_mode))
    except ValueError:
        return None
    for extent, (kernel, _, pad, step) in zip(input.shape[-axes:], window.axes(), strict=False):
        # PyTorch refuses the first. The second allows a window with no cell, where it has its own
        # idea of the index.
        if pad > kernel // 2 or step > extent:
            return None
    return window


@remembered
def _max_pool_job(axes: int, with_indices: bool, input: Tensor, *options: Any) -> Job | None:
    window = window_for(axes, input, *options)
    if window and with_indices:
        return tuned(_max_pool_ops.max_pool_with_indices, input, False, *window)
    return window and tuned(_max_pool_ops.max_pool, input, *window)


def max_pool(axes: int, input: Tensor, *options: Any) -> Any:
    job = _max_pool_job(axes, False, input, *options) if are_plain((input,)) else None
    if job is None or not needs_derivative(input):
        return job and job.run(input)
    # A checkpoint's second run may come on the other side of the switch, so both must save what
    # PyTorch saves. The original then arrives at the kernels below.
    if is_checkpointing():
        return None
    return _max_pool_ops.max_pool(input, *window_for(axes, input, *options) or ())


def _max_pool_with_indices(axes: int, input: Tensor, *options: Any) -> Any:
    job = _max_pool_job(axes, True, input, *options)
    return job and job.run(input)


def _max_pool_backward(axes: int, grad: Tensor, input: Tensor, *rest: Any) -> Any:
    *options, indices = rest
    window = window_for(axes, input, *options)
    if window is None or grad.dtype != input.dtype or indices.dtype != torch.int64:
        return None
    layout = input.shape, is_channels_last(input, axes)
    job = tuned(_max_pool_ops.max_pool_backward, grad, *layout, indices, False, *window)
    return job and job.run(grad, indices)


def _run_on_boxes(job: Job | None, images: int, first: Tensor, boxes: Tensor, *rest: Tensor) -> Any:
    if job is None or boxes.dtype != first.dtype:
        return None
    try:
        return job.run(first, boxes, *rest)
    except ValueError:
        # torchvision has an answer for coordinates beyond poolkit's limit. For the other faults
        # it would read outside the features, so the error stands.
        if boxes.isfinite().all() and ((boxes[:, 0] > -1) & (boxes[:, 0] < images)).all():
            return None
        raise


def _roi_forward(operator: Operator) -> Callable[..., Any]:
    def kernel(input: Tensor, boxes: Tensor, scale: float, rows: int, cols: int, *rest: Any) -> Any:
        job = tuned(operator, input, boxes, (rows, cols), scale, *rest)
        return job and _run_on_boxes(job, input.shape[0], input, boxes)

    return kernel


def _roi_align_backward(grad: Tensor, boxes: Tensor, scale: float, *rest: Any) -> Any:
    size, shape, sampling = rest[:2], rest[2:6], rest[6:]
    job = tuned(_roi_ops.roi_align_backward, grad, shape, False, boxes, size, scale, *sampling)
    return _run_on_boxes(job, shape[0], grad, boxes)


def _roi_pool_backward(
    grad: Tensor, boxes: Tensor, indices: Tensor, scale: float, *rest: Any
) -> Any:
    size, shape = rest[:2], rest[2:]
    job = tuned(_roi_ops.roi_pool_backward, grad, shape, False, boxes, indices, size, scale)
    return _run_on_boxes(job, shape[0], grad, boxes, indices)


MAX_POOL_KERNELS: dict[str, Callable[..., Any]] = {
    f"aten::max_pool{axes}d_with_indices{suffix}": functools.partial(kernel, axes)
    for axes in (2, 3)
    for suffix, kernel in (("", _max_pool_with_indices), ("_backward", _max_pool_backward))
}

ROI_KERNELS: dict[str, Callable[..., Any]] = {
    "torchvision::roi_align": _roi_forward(_roi_ops.roi_align),
    "torchvision::_roi_align_backward": _roi_align_backward,
    "torchvision::roi_pool": _roi_forward(_roi_ops.roi_pool_with_indices),
    "torchvision::_roi_pool_backward": _roi_pool_backward,
}
