"""Unpooling, and its gradient."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import poolkit
from bench.case import Node, Runner, Workload
from bench.entries.windows import SpatialCase
from bench.storage import Array, Shape


@dataclass(frozen=True)
class Unpooling(Workload):
    """`x` is the result of max pooling with windows that tile its input."""

    kernel: Shape

    @property
    def output_shape(self) -> Shape:
        return *self.x[:2], *(n * k for n, k in zip(self.x[2:], self.kernel, strict=True))


class _MaxUnpool(SpatialCase[Unpooling]):
    sections: ClassVar = ("max_unpool1d", "max_unpool2d", "max_unpool3d")
    workload_type = Unpooling
    memory_bound = True

    def draw(self) -> None:
        pool, whole = (
            self.function(poolkit, "max_pool{}d"),
            self.storage.normal(self.w.output_shape),
        )
        _, self.indices = self.plan(pool, whole, self.w.kernel, return_indices=True).run()

    def bytes_to_read(self) -> int:
        return int(self.x.nbytes + self.indices.nbytes)

    def torch_forward(self, torch: Any, x: Array) -> Array:
        return self.function(torch.nn.functional, "max_unpool{}d")(x, self.indices, self.w.kernel)


class Forward(_MaxUnpool):
    title, in_chart = "MaxUnpool", True

    @classmethod
    def in_provider(cls, workload: Unpooling) -> bool:
        return False

    def ours(self) -> Runner:
        unpool = self.function(poolkit, "max_unpool{}d")
        return self.plan(unpool, self.x, self.indices, self.w.kernel)

    def onnxruntime(self) -> Node:
        """Its indices count through the whole tensor, and it gets them planar in either layout."""
        shape, kernel = self.w.output_shape, self.w.kernel
        starts = np.arange(0, math.prod(shape), math.prod(shape[2:]))
        indices = np.add(self.indices, starts.reshape(*shape[:2], *[1] * len(kernel)), order="C")
        return Node("MaxUnpool", {"kernel_shape": kernel, "strides": kernel}, {"indices": indices})


class Backward(_MaxUnpool):
    title = "MaxUnpool backward"
    is_gradient, by_default = True, False

    def bytes_to_read(self) -> int:
        """Every cache line of the gradient has a cell to pick."""
        return int(self.grad.nbytes + self.indices.nbytes)

    def ours(self) -> Runner:
        backward = self.function(poolkit, "max_unpool{}d_backward")
        return self.plan(backward, self.grad, self.indices)
