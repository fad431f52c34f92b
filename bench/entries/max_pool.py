"""Max pooling of one to three axes, and its gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import poolkit
from bench.case import Node, Primitive, Runner, Runs
from bench.entries.windows import SpatialCase, Windows
from bench.options import TYPES, VALUE_TYPES
from bench.storage import Array


class _MaxPool(SpatialCase[Windows]):
    sections: ClassVar[Sequence[str]] = ("max_pool1d", "max_pool2d", "max_pool3d")
    workload_type = Windows
    index_kind = "window"

    def forward(self, with_indices: bool) -> Runner:
        pool = self.function(poolkit, "max_pool{}d")
        return self.plan(pool, self.x, *self.w.options, with_indices, index_kind=self.index_kind)

    def backward(self, indices: Array) -> Runner:
        backward = self.function(poolkit, "max_pool{}d_backward")
        arguments = self.grad, indices, self.w.x, *self.w.options
        return self.plan(backward, *arguments, index_kind=self.index_kind)

    def torch_forward(self, torch: Any, x: Array, with_indices: bool = False) -> Any:
        return self.function(torch.nn.functional, "max_pool{}d")(x, *self.w.options, with_indices)

    def torch_both(self, torch: Any, x: Array, grad: Array) -> Sequence[Array]:
        x = x.detach().requires_grad_()
        y = self.torch_forward(torch, x)
        return y.detach(), *torch.autograd.grad(y, x, grad)


class Forward(_MaxPool):
    title = "MaxPool"
    in_chart = memory_bound = peers_in_half_types = True
    types = (*TYPES, *VALUE_TYPES)

    def ours(self) -> Runner:
        return self.forward(with_indices=False)

    def pytorch(self, torch: Any) -> Runs:
        runs = super().pytorch(torch)
        if self.storage.type not in ("uint8", "int8"):
            return runs
        # Of bytes it pools no sequence, and no channels-last plane of over 127 cells.
        planar = "direct" if self.storage.layout == "planar" else "via planar"
        return {planar: runs[planar]} if len(self.w.kernel) > 1 else {}

    def onnxruntime(self) -> Node:
        return self.w.onnx_node("MaxPool", {"dilations": self.w.dilation})

    def openvino(self) -> Node:
        return self.w.openvino_node("max_pool", {"dilations": self.w.dilation})

    def onednn(self) -> Primitive:
        return Primitive("max", self.w, ["y"])


class WindowIndices(_MaxPool):
    title, by_default = "MaxPool with window indices", False
    compilable = False

    def ours(self) -> Runner:
        return self.forward(with_indices=True)

    def pytorch(self, torch: Any) -> Runs:
        return {}


class PlaneIndices(WindowIndices):
    title, index_kind = "MaxPool with plane indices", "plane"
    compilable = True

    def pytorch(self, torch: Any) -> Runs:
        return self.in_either_layout(lambda x: self.torch_forward(torch, x, True), self.x)


class WindowBackward(_MaxPool):
    title, by_default = "MaxPool backward from window indices", False
    is_gradient, compilable = True, False

    def draw(self) -> None:
        _, self.indices = self.forward(with_indices=True).run()

    def bytes_to_read(self) -> int:
        return int(self.grad.nbytes + self.indices.nbytes)

    def ours(self) -> Runner:
        return self.backward(self.indices)

    def pytorch(self, torch: Any) -> Runs:
        if len(self.w.kernel) == 1:  # It has no backward kernel of its own for one axis.
            return {}
        backward = self.function(torch.ops.aten, "max_pool{}d_with_indices_backward")
        _, indices = self.torch_forward(torch, self.x, True)  # Those that it saves in training.
        return {"direct": lambda: [backward(self.grad, self.x, *self.w.options, indices)]}


class PlaneBackward(WindowBackward):
    title, index_kind = "MaxPool backward from plane indices", "plane"


class Training(_MaxPool):
    title = "MaxPool forward and backward"
    is_gradient = True

    @classmethod
    def sweeps(cls, workload: Windows) -> bool:
        return False

    def ours(self) -> Runner:
        forward = self.forward(with_indices=True)
        backward = self.backward(forward.run()[1])
        return Runner(
            f"{forward.configuration} + {backward.configuration}",
            lambda: [forward.run()[0], *backward.run()],
            max(forward.workspace_bytes, backward.workspace_bytes),
        )

    def pytorch(self, torch: Any) -> Runs:
        return self.in_either_layout(partial(self.torch_both, torch), self.x, self.grad)

    def onednn(self) -> Primitive:
        return Primitive("max", self.w, ["y", "grad_x"])


class Grad3d(_MaxPool):
    """A peer runs its forward and its backward pass, since it needs indices."""

    title, sections = "MaxPool3DGrad", ("max_pool3d",)
    is_gradient = in_chart = True

    @classmethod
    def sweeps(cls, workload: Windows) -> bool:
        return len(workload.kernel) == 3

    def ours(self) -> Runner:
        return self.plan(poolkit.max_pool3d_grad, self.x, self.grad, *self.w.options)

    def pytorch(self, torch: Any) -> Runs:
        return self.in_either_layout(lambda *t: self.torch_both(torch, *t)[1:], self.x, self.grad)

    def onednn(self) -> Primitive:
        return Primitive("max", self.w, ["grad_x"])
