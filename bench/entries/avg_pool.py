"""Average pooling of one to three axes, and its gradient."""

from typing import Any, ClassVar

import poolkit
from bench.case import Node, Primitive, Runner
from bench.entries.windows import SpatialCase, Windows
from bench.storage import Array


def average_node(w: Windows) -> Node:
    """Opset 18 has the vector kernels, whose divisors count ceil mode's overhang."""
    counted = {"count_include_pad": int(w.counts_pads)}
    return w.onnx_node("AveragePool", counted, opset=19 if w.counts_overhang else 18)


class _AvgPool(SpatialCase[Windows]):
    sections: ClassVar = ("avg_pool1d", "avg_pool2d", "avg_pool3d")
    workload_type = Windows
    in_chart = memory_bound = is_average = True

    @property
    def options(self) -> tuple[Any, ...]:
        w = self.w
        return w.kernel, w.stride, w.padding, w.ceil_mode, w.count_include_pad

    def torch_forward(self, torch: Any, x: Array) -> Array:
        return self.function(torch.nn.functional, "avg_pool{}d")(x, *self.options)

    def onednn(self) -> Primitive | None:
        algorithm = "average with pads" if self.w.counts_pads else "average"
        results = ["grad_x" if self.is_gradient else "y"]
        return None if self.w.counts_overhang else Primitive(algorithm, self.w, results)


class Forward(_AvgPool):
    title = "AvgPool"

    def ours(self) -> Runner:
        pool = self.function(poolkit, "avg_pool{}d")
        return self.plan(pool, self.x, *self.options, dilation=self.w.dilation)

    def onnxruntime(self) -> Node:
        return average_node(self.w)

    def openvino(self) -> Node | None:
        node = self.w.openvino_node("avg_pool", {"exclude_pad": not self.w.counts_pads})
        return None if self.w.counts_overhang else node


class Backward(_AvgPool):
    title, is_gradient = "AvgPool backward", True

    def bytes_to_read(self) -> int:
        return int(self.grad.nbytes)

    def ours(self) -> Runner:
        backward = self.function(poolkit, "avg_pool{}d_backward")
        return self.plan(backward, self.grad, self.w.x, *self.options, dilation=self.w.dilation)
