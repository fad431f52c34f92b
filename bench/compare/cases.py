"""An operator with its input tensors, which all libraries read from the same memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

import poolkit
from bench import workloads
from bench.workloads import RegionWorkload, WindowWorkload, Workloads

Workload = RegionWorkload | WindowWorkload


def empty(shape: Sequence[int], dtype: torch.dtype, layout: str) -> Tensor:
    """Allocate a dense tensor whose shape is in planar order, whatever its layout."""
    if layout == "planar":
        return torch.empty(shape, dtype=dtype)
    return torch.empty((shape[0], *shape[2:], shape[1]), dtype=dtype).movedim(-1, 1)


def in_layout(tensor: Tensor, layout: str) -> Tensor:
    """Copy a tensor into a layout."""
    return empty(tensor.shape, tensor.dtype, layout).copy_(tensor)


def in_memory_order(tensor: Tensor, layout: str) -> Tensor:
    """View a tensor as row-major, for the runtimes that know no strides."""
    return tensor if layout == "planar" else tensor.movedim(1, -1)


@dataclass(frozen=True)
class RegionCase:
    """Maps and their gradients have `layout`. Pooled regions and their gradients are planar."""

    operator: str
    workload: RegionWorkload
    layout: str
    maps: list[Tensor]
    boxes: Tensor
    grad: Tensor
    """Empty for a forward operator."""
    indices: Tensor
    """Empty unless the operator is roi_pool_backward."""

    @property
    def x(self) -> Tensor:
        """The first map."""
        return self.maps[0]

    def to(self, dtype: torch.dtype) -> "RegionCase":
        """Convert the features and the gradient. Boxes stay float32."""
        return replace(self, maps=[x.to(dtype) for x in self.maps], grad=self.grad.to(dtype))


@dataclass(frozen=True)
class WindowCase:
    """Every input and result has `layout`."""

    operator: str
    workload: WindowWorkload
    layout: str
    x: Tensor
    output_shape: tuple[int, ...]
    grad: Tensor
    """Empty for a forward operator."""

    def to(self, dtype: torch.dtype) -> "WindowCase":
        """Convert the input and the gradient."""
        return replace(self, x=self.x.to(dtype), grad=self.grad.to(dtype))


Case = RegionCase | WindowCase


def workloads_of(operator: str, file: Workloads) -> Iterator[Workload]:
    """List the workloads that an operator is timed on."""
    if operator.startswith("max_pool"):
        yield from (w for w in file.max_pool if operator != "max_pool3d_grad" or len(w.x) == 5)
    else:
        yield from getattr(file, operator.removesuffix("_backward"))


def _normal(shape: tuple[int, ...], layout: str, seed: int) -> Tensor:
    # Drawn in memory order, which saves a transposition.
    tensor = empty(shape, torch.float32, layout)
    flat = in_memory_order(tensor, layout)
    flat.copy_(torch.from_numpy(workloads.normal(tuple(flat.shape), seed)))
    return tensor


def _region_case(operator: str, workload: RegionWorkload, layout: str) -> RegionCase:
    maps = [_normal(shape, layout, seed=0) for shape in workload.level_shapes]
    boxes = torch.from_numpy(workloads.random_boxes(workload))
    if operator.startswith("multilevel"):  # MultiScaleRoIAlign takes boxes image by image.
        boxes = boxes[boxes[:, 0].argsort(stable=True)]
    grad = indices = torch.empty(0)
    if operator.endswith("backward"):
        grad = _normal(workload.output_shape, "planar", seed=1)
    if operator == "roi_pool_backward":
        options = workload.output_size, workload.spatial_scale
        indices = poolkit.roi_pool(maps[0], boxes, *options, return_indices=True)[1].int()
    return RegionCase(operator, workload, layout, maps, boxes, grad, indices)


def _window_case(operator: str, workload: WindowWorkload, layout: str) -> WindowCase:
    x = _normal(workload.x, layout, seed=0)
    pool = getattr(poolkit, f"max_pool{len(workload.kernel)}d")
    shape = poolkit.explain(pool, x, *workload.options).output_shape
    grad = torch.empty(0) if operator == "max_pool" else _normal(shape, layout, seed=1)
    return WindowCase(operator, workload, layout, x, shape, grad)


def make_case(operator: str, workload: Workload, layout: str) -> Case:
    """Draw float32 inputs."""
    if isinstance(workload, RegionWorkload):
        return _region_case(operator, workload, layout)
    return _window_case(operator, workload, layout)
