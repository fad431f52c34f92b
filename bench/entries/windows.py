"""What the operators on windows and bins of one to three axes share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

import poolkit
from bench.case import Case, Node, Run, Runs, W, Workload
from bench.storage import Array, Shape


@dataclass(frozen=True)
class Windows(Workload):
    """Each option has one entry per spatial axis."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape = ()
    ceil_mode: bool = False
    count_include_pad: bool = True

    #: With and without the blocked layout, whose conversions may not pay.
    ONNX_LEVELS: ClassVar = "ORT_ENABLE_ALL", "ORT_ENABLE_EXTENDED"

    def __post_init__(self) -> None:
        object.__setattr__(self, "dilation", self.dilation or (1,) * len(self.kernel))

    @property
    def options(self) -> tuple[Shape, Shape, Shape, Shape, bool]:
        """Max pooling's arguments after the input, in the order that poolkit and PyTorch share."""
        return self.kernel, self.stride, self.padding, self.dilation, self.ceil_mode

    @property
    def output_shape(self) -> Shape:
        x = np.broadcast_to(np.float32(0), self.x)
        pool = getattr(poolkit, f"max_pool{len(self.kernel)}d")
        return poolkit.explain(pool, x, *self.options).output_shape

    @property
    def counts_pads(self) -> bool:
        return self.count_include_pad and any(self.padding)

    @property
    def counts_overhang(self) -> bool:
        """Whether a library that takes ceil mode's overhang for padding would divide wrongly."""
        return self.counts_pads and self.ceil_mode

    def onnx_node(self, name: str, more: Mapping[str, Any] = {}, opset: int = 19) -> Node:
        attributes = {"kernel_shape": self.kernel, "strides": self.stride, **more}
        attributes |= {"pads": self.padding * 2, "ceil_mode": int(self.ceil_mode)}
        return Node(name, attributes, configurations=self.ONNX_LEVELS, opset=opset)

    def openvino_node(self, name: str, more: Mapping[str, Any]) -> Node:
        attributes = {"kernel_shape": self.kernel, "strides": self.stride, **more}
        attributes |= {"pads_begin": self.padding, "pads_end": self.padding}
        return Node(
            name, attributes | {"rounding_type": "ceil_torch" if self.ceil_mode else "floor"}
        )


def _converted(tensor: Array, layout: str) -> Array:
    if layout == "planar":
        return tensor.new_empty(tensor.shape).copy_(tensor)
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor)


class SpatialCase(Case[W]):
    compilable = True

    def function(self, module: Any, pattern: str) -> Any:
        """Find the function for this number of axes."""
        return getattr(module, pattern.format(len(self.w.x) - 2))

    @abstractmethod
    def torch_forward(self, torch: Any, x: Array) -> Any:
        """Call PyTorch."""

    def pytorch(self, torch: Any) -> Runs:
        """Offer the forward pass, or for a gradient the backward pass alone."""
        if not self.is_gradient:
            return self.in_either_layout(lambda x: [self.torch_forward(torch, x)], self.x)

        def backward(route: str, layout: str) -> Run:
            @cache  # Made at the first run, so that a route that is not taken costs nothing.
            def graph() -> tuple[Array, Array]:
                x = _converted(self.x, layout).requires_grad_()
                return self.torch_forward(torch, x), x

            def run(grad: Array) -> Any:
                return torch.autograd.grad(*graph(), grad, retain_graph=True)

            return self.in_either_layout(run, self.grad)[route]

        routes = {"direct": self.storage.layout, f"via {self.other_layout}": self.other_layout}
        return {route: backward(route, layout) for route, layout in routes.items()}

    @property
    def other_layout(self) -> str:
        return "channels_last" if self.storage.layout == "planar" else "planar"

    def in_either_layout(self, function: Callable[..., Sequence[Array]], *tensors: Array) -> Runs:
        """Offer both of PyTorch's kernels: two conversions can cost less than the slower one."""
        own, other = self.storage.layout, self.other_layout

        def via_other() -> Sequence[Array]:
            results = function(*(_converted(tensor, other) for tensor in tensors))
            return [_converted(result, own) for result in results]

        return {"direct": partial(function, *tensors), f"via {other}": via_other}
