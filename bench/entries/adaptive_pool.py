"""Adaptive average and max pooling, and their gradients."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import poolkit
from bench.case import Node, Primitive, Runner, Workload
from bench.entries.avg_pool import average_node
from bench.entries.windows import SpatialCase, Windows
from bench.storage import Array, Shape


@dataclass(frozen=True)
class Bins(Workload):
    output_size: Shape

    @property
    def output_shape(self) -> Shape:
        return *self.x[:2], *self.output_size

    @property
    def windows(self) -> Windows | None:
        """The same problem for a library with only fixed windows, if the sizes divide."""
        kernel, rest = zip(*map(divmod, self.x[2:], self.output_size), strict=True)
        return None if any(rest) else Windows(self.name, self.x, kernel, kernel, (0,) * len(rest))


class _Adaptive(SpatialCase[Bins]):
    workload_type = Bins
    memory_bound = True
    name: ClassVar[str]

    def forward(self, **options: Any) -> Runner:
        pool = self.function(poolkit, self.name + "{}d")
        return self.plan(pool, self.x, self.w.output_size, **options)

    def backward(self, *indices: Array) -> Runner:
        backward = self.function(poolkit, self.name + "{}d_backward")
        return self.plan(backward, self.grad, *indices, self.w.x, self.w.output_size)

    def torch_forward(self, torch: Any, x: Array) -> Array:
        return self.function(torch.nn.functional, self.name + "{}d")(x, self.w.output_size)


class _Forward(_Adaptive):
    in_chart = True

    @classmethod
    def in_provider(cls, workload: Bins) -> bool:
        return workload.windows is not None

    def ours(self) -> Runner:
        return self.forward()

    def onnxruntime(self) -> Node | None:
        if max(self.w.output_size) == 1:
            name = "GlobalAveragePool" if self.is_average else "GlobalMaxPool"
            return Node(name, {}, configurations=Windows.ONNX_LEVELS)
        if windows := self.w.windows:
            return average_node(windows) if self.is_average else windows.onnx_node("MaxPool")
        return None

    def openvino(self) -> Node:
        indices = {} if self.is_average else {"index_element_type": "i32"}  # It fails on int64.
        return Node(self.name, {"output_shape": np.array(self.w.output_size), **indices})

    def onednn(self) -> Primitive | None:
        algorithm = "average" if self.is_average else "max"
        return Primitive(algorithm, self.w.windows, ["y"]) if self.w.windows else None


class Average(_Forward):
    title, name, is_average = "AdaptiveAvgPool", "adaptive_avg_pool", True
    sections: ClassVar = ("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d")


class Maximum(_Forward):
    title, name = "AdaptiveMaxPool", "adaptive_max_pool"
    sections: ClassVar = ("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d")


class AverageBackward(_Adaptive):
    title, name, sections = "AdaptiveAvgPool backward", Average.name, Average.sections
    is_gradient, by_default = True, False

    def bytes_to_read(self) -> int:
        return int(self.grad.nbytes)

    def ours(self) -> Runner:
        return self.backward()

    def onednn(self) -> Primitive | None:
        return Primitive("average", self.w.windows, ["grad_x"]) if self.w.windows else None


class MaximumBackward(_Adaptive):
    title, name, sections = "AdaptiveMaxPool backward", Maximum.name, Maximum.sections
    is_gradient, by_default = True, False

    def draw(self) -> None:
        _, self.indices = self.forward(return_indices=True).run()

    def bytes_to_read(self) -> int:
        return int(self.grad.nbytes + self.indices.nbytes)

    def ours(self) -> Runner:
        return self.backward(self.indices)
