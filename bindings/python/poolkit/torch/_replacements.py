"""Replacements with the schemas of PyTorch's and torchvision's operators, for accelerate().

A replacement sees a kind of call once: it may look at options and at tensors' types, shapes and
strides, and must keep no tensor. It gives the function that runs such calls, on the same arguments.
Either of the two returns None to leave a call to the original: one that poolkit would refuse or
run on its scalar reference, and one that the original would refuse, so that its error is kept.

On a GPU they leave as little as they can, since under torch.use_deterministic_algorithms many of
the originals raise.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from poolkit._tensors import needs_derivative
from poolkit.torch import _forms, _max_pool_ops, _roi_ops
from poolkit.torch._dispatcher import is_channels_last, is_checkpointing, record
from poolkit.torch._job import Job
from poolkit.torch._operator import Operator
from poolkit.torch._quantized import integers_like, quantized_like
from poolkit.torch._windows import Window

Run: TypeAlias = Callable[..., Any] | None
Replacement: TypeAlias = Callable[..., Run]

_TUNED_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_BYTES = (torch.uint8, torch.int8)


def on_gpu(tensor: Tensor) -> bool:
    return tensor.is_cuda


def tuned(
    operator: Operator, first: Tensor, *arguments: Any, types: Sequence[torch.dtype] = _TUNED_TYPES
) -> Job | None:
    if first.dtype not in types and not (on_gpu(first) and first.dtype == torch.float64):
        return None
    try:
        job = operator.job(first, *arguments)
    except (TypeError, ValueError):
        return None
    return job if job.is_tuned or on_gpu(first) else None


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
    is_odd_view = (axes == 1 or not batched) and not input.is_contiguous()
    if is_odd_view and not (axes == 3 and on_gpu(input)):
        return None
    try:
        window = Window(*_forms.window(axes, kernel_size, stride, padding, dilation, ceil_mode))
    except ValueError:
        return None
    for extent, (kernel, _, pad, step) in zip(input.shape[-axes:], window.axes(), strict=False):
        # PyTorch refuses the first. The second allows a window with no cell, where it has its own
        # idea of the index.
        if pad > kernel // 2 or (kernel > 1 and step > extent):
            return None
    return window


def _max_pool(axes: int, input: Tensor, *options: Any) -> Run:
    window = window_for(axes, input, *options)
    # PyTorch pools integers only on the CPU, and only over two or three axes.
    types = _TUNED_TYPES + _BYTES if axes > 1 and not on_gpu(input) else _TUNED_TYPES
    job = window and tuned(_max_pool_ops.max_pool, input, *window, types=types)
    return (lambda input, *_: job.run(input)) if job else None


def _quantized_max_pool(axes: int, input: Tensor, *options: Any) -> Run:
    # PyTorch's layouts and errors for the rest depend on its quantized engine.
    if input.dim() != axes + 2 or any(len(one) not in (0, axes) for one in options[:4]):
        return None
    integers = integers_like(input)
    if not (integers.is_contiguous() or integers.movedim(1, -1).is_contiguous()):
        return None
    window = window_for(axes, input, *options)
    job = window and tuned(_max_pool_ops.max_pool, integers, *window, types=_BYTES)
    if not job:
        return None

    def run(input: Tensor, *_: Any) -> Any:
        has_one_scale = input.qscheme() == torch.per_tensor_affine
        return quantized_like(input, job.run(input)) if has_one_scale else None

    return run


def _max_pool_at_autograd(axes: int, input: Tensor, *options: Any) -> Run:
    if input.is_quantized:  # This saves it a second trip from the dispatcher.
        return _quantized_max_pool(axes, input, *options) if axes > 1 else None
    if not input.is_floating_point():
        return _max_pool(axes, input, *options)
    window = window_for(axes, input, *options)
    if not (window and (job := tuned(_max_pool_ops.max_pool, input, *window))):
        return None
    layout = list(input.shape), is_channels_last(input, axes)

    def run(input: Tensor, *_: Any) -> Any:
        if not needs_derivative(input):
            return job.run(input)
        # A checkpoint's second run may come on the other side of the switch, so both must save
        # what PyTorch saves. The original then arrives at the kernels below.
        if is_checkpointing():
            return None
        pooled, indices = _max_pool_ops.max_pool_with_indices.job(input, True, *window).run(input)
        derivative = _max_pool_ops.max_pool_backward.derivative_for(*layout, indices, True, *window)
        return record(input, pooled, derivative)

    return run


def _max_pool_with_indices(axes: int, input: Tensor, *options: Any) -> Run:
    window = window_for(axes, input, *options)
    job = window and tuned(_max_pool_ops.max_pool_with_indices, input, False, *window)
    return (lambda input, *_: job.run(input)) if job else None


def _max_pool_backward(axes: int, grad: Tensor, input: Tensor, *rest: Any) -> Run:
    *options, indices = rest
    window = window_for(axes, input, *options)
    if window is None or grad.dtype != input.dtype or indices.dtype != torch.int64:
        return None
    layout = input.shape, is_channels_last(input, axes)
    job = tuned(_max_pool_ops.max_pool_backward, grad, *layout, indices, False, *window)
    return (lambda grad, *rest: job.run(grad, rest[-1])) if job else None


def _on_boxes(job: Job | None, images: int, *tensors: Tensor) -> Run:
    """`tensors` are the call's first arguments, of which the second holds the boxes."""
    if job is None or tensors[0].dtype != tensors[1].dtype:
        return None
    count = len(tensors)

    def run(*arguments: Any) -> Any:
        try:
            return job.run(*arguments[:count])
        except ValueError:
            # torchvision has an answer for coordinates beyond poolkit's limit. For the other
            # faults it would read outside the features, so the error stands.
            boxes = arguments[1]
            if boxes.isfinite().all() and ((boxes[:, 0] > -1) & (boxes[:, 0] < images)).all():
                return None
            raise

    return run


def _roi_forward(operator: Operator, input: Tensor, boxes: Tensor, scale: float, *rest: Any) -> Run:
    job = tuned(operator, input, boxes, rest[:2], scale, *rest[2:])
    return _on_boxes(job, input.shape[0], input, boxes) if job else None


def _roi_align_backward(grad: Tensor, boxes: Tensor, scale: float, *rest: Any) -> Run:
    size, shape, sampling = rest[:2], rest[2:6], rest[6:]
    job = tuned(_roi_ops.roi_align_backward, grad, shape, False, boxes, size, scale, *sampling)
    return _on_boxes(job, shape[0], grad, boxes)


def _roi_pool_backward(
    grad: Tensor, boxes: Tensor, indices: Tensor, scale: float, *rest: Any
) -> Run:
    size, shape = rest[:2], rest[2:]
    job = tuned(_roi_ops.roi_pool_backward, grad, shape, False, boxes, indices, size, scale)
    return _on_boxes(job, shape[0], grad, boxes, indices)


#: PyTorch builds these from the forms with indices, above autograd. Replacing them there saves the
#: indices. Inference mode skips autograd, and arrives at the device's key.
AT_AUTOGRAD: dict[str, Replacement] = {
    f"aten::max_pool{axes}d": functools.partial(_max_pool_at_autograd, axes) for axes in (1, 2, 3)
}

MAX_POOL_KERNELS: dict[str, Replacement] = {
    f"aten::max_pool{axes}d{suffix}": functools.partial(kernel, axes)
    for suffix, kernel, ranks in (
        ("", _max_pool, (1, 2, 3)),
        ("_with_indices", _max_pool_with_indices, (2, 3)),
        ("_with_indices_backward", _max_pool_backward, (2, 3)),
    )
    for axes in ranks
}

#: One axis arrives as two.
QUANTIZED: dict[str, Replacement] = {
    f"aten::{name}": functools.partial(_quantized_max_pool, axes)
    for axes in (2, 3)
    if hasattr(torch, name := f"quantized_max_pool{axes}d")
}

ROI_KERNELS: dict[str, Replacement] = {
    "torchvision::roi_align": functools.partial(_roi_forward, _roi_ops.roi_align),
    "torchvision::_roi_align_backward": _roi_align_backward,
    "torchvision::roi_pool": functools.partial(_roi_forward, _roi_ops.roi_pool_with_indices),
    "torchvision::_roi_pool_backward": _roi_pool_backward,
}
