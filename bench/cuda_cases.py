"""The workloads, scaled to fill a GPU, as pairs of calls: poolkit's and PyTorch's own."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torchvision  # noqa: F401  It registers torch.ops.torchvision.
from torch import Tensor

import poolkit.torch
from bench.cuda_timing import Call
from bench.workloads import RegionWorkload, WindowWorkload, Workloads, random_boxes


@dataclass(frozen=True)
class Case:
    """Two ways to compute one tensor."""

    operator: str
    workload: str
    ours: Call
    theirs: Call
    streamed_bytes: int = 0
    """Of the input and the output, where each is touched exactly once."""


@dataclass(frozen=True)
class Setting:
    """How the inputs are made."""

    dtype: torch.dtype
    channels_last: bool
    least_elements: int
    """The batch grows until the input or the output has this many."""
    device: str = "cuda"

    def batches(self, *shapes: tuple[int, ...]) -> int:
        """Give the factor by which a workload with tensors of these shapes grows."""
        return math.ceil(self.least_elements / max(map(math.prod, shapes)))

    def features(self, shape: tuple[int, ...]) -> Tensor:
        """Make standard normal features."""
        values = torch.randn(shape, dtype=self.dtype, device=self.device)
        if not self.channels_last:
            return values
        return values.movedim(1, -1).contiguous().movedim(-1, 1)


def _region_inputs(workload: RegionWorkload, setting: Setting) -> tuple[Tensor, Tensor]:
    factor = setting.batches(workload.x, workload.output_shape)
    shape = (workload.x[0] * factor, *workload.x[1:])
    scaled = dataclasses.replace(workload, x=shape, boxes=workload.boxes * factor)
    # torchvision needs the boxes in the features' type.
    boxes = torch.from_numpy(random_boxes(scaled)).to(setting.device, setting.dtype)
    return setting.features(shape), boxes


def _roi_align(workload: RegionWorkload, setting: Setting) -> Iterator[Case]:
    x, boxes = _region_inputs(workload, setting)
    size, scale = workload.output_size, workload.spatial_scale
    sampling = workload.sampling_ratio, workload.aligned
    ours, theirs = torch.ops.poolkit, torch.ops.torchvision
    yield Case(
        "roi_align",
        workload.name,
        lambda: ours.roi_align(x, boxes, size, scale, *sampling),
        lambda: theirs.roi_align(x, boxes, scale, *size, *sampling),
    )
    grad = x.new_empty(len(boxes), x.shape[1], *size).normal_()
    layout = x.shape, setting.channels_last
    yield Case(
        "roi_align backward",
        workload.name,
        lambda: ours.roi_align_backward(grad, *layout, boxes, size, scale, *sampling),
        lambda: theirs._roi_align_backward(grad, boxes, scale, *size, *x.shape, *sampling),
    )


def _roi_pool(workload: RegionWorkload, setting: Setting) -> Iterator[Case]:
    x, boxes = _region_inputs(workload, setting)
    size, scale = workload.output_size, workload.spatial_scale
    ours, theirs = torch.ops.poolkit, torch.ops.torchvision
    yield Case(
        "roi_pool",
        workload.name,
        lambda: ours.roi_pool(x, boxes, size, scale),
        lambda: theirs.roi_pool(x, boxes, scale, *size)[0],
    )
    pooled, indices = ours.roi_pool_with_indices(x, boxes, size, scale)
    grad = torch.randn_like(pooled)
    layout = x.shape, setting.channels_last
    yield Case(
        "roi_pool backward",
        workload.name,
        lambda: ours.roi_pool_backward(grad, *layout, boxes, indices, size, scale),
        lambda: theirs._roi_pool_backward(grad, boxes, indices, scale, *size, *x.shape),
    )


def _max_pool(workload: WindowWorkload, setting: Setting) -> Iterator[Case]:
    x = setting.features((workload.x[0] * setting.batches(workload.x), *workload.x[1:]))
    name = f"max_pool{len(workload.kernel)}d"
    window = (
        workload.kernel,
        workload.stride,
        workload.padding,
        workload.dilation,
        workload.ceil_mode,
    )
    ours, theirs = getattr(poolkit.torch, name), getattr(torch.nn.functional, name)
    pooled, taps = torch.ops.poolkit.max_pool_with_indices(x, True, *window)
    yield Case(
        "max_pool",
        workload.name,
        lambda: ours(x, *window),
        lambda: theirs(x, *window),
        x.nbytes + pooled.nbytes if workload.kernel == workload.stride else 0,
    )
    if len(workload.kernel) == 1:  # PyTorch has no backward kernel of its own for it.
        return
    # Each library starts from the indices that it saves in training.
    grad, indices = torch.randn_like(pooled), theirs(x, *window, return_indices=True)[1]
    backward = getattr(torch.ops.aten, f"{name}_with_indices_backward")
    layout = x.shape, setting.channels_last
    yield Case(
        "max_pool backward",
        workload.name,
        lambda: torch.ops.poolkit.max_pool_backward(grad, *layout, taps, True, *window),
        lambda: backward(grad, x, *window, indices),
    )


def cases(workloads: Workloads, setting: Setting) -> Iterator[Case]:
    """Make one workload's tensors at a time."""
    for workload in workloads.roi_align:
        yield from _roi_align(workload, setting)
    for workload in workloads.roi_pool:
        yield from _roi_pool(workload, setting)
    for window_workload in workloads.max_pool:
        yield from _max_pool(window_workload, setting)
