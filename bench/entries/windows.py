"""What the operators on sliding windows share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import poolkit
from bench.case import Case, Runs, Workload
from bench.storage import Array, Shape


@dataclass(frozen=True)
class Windows(Workload):
    """Each option has one entry per spatial axis."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape = ()
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "dilation", self.dilation or (1,) * len(self.kernel))

    @property
    def options(self) -> tuple[Shape, Shape, Shape, Shape, bool]:
        """Max pooling's arguments after the input, in the order that poolkit and PyTorch share."""
        return self.kernel, self.stride, self.padding, self.dilation, self.ceil_mode

    @property
    def output_shape(self) -> Shape:
        x = np.broadcast_to(np.float32(0), self.x)
        return poolkit.explain(self.function(poolkit, "max_pool{}d"), x, *self.options).output_shape

    def function(self, module: Any, pattern: str) -> Any:
        """Find the function for this number of axes."""
        return getattr(module, pattern.format(len(self.kernel)))


def _converted(tensor: Array, layout: str) -> Array:
    if layout == "planar":
        return tensor.new_empty(tensor.shape).copy_(tensor)
    return tensor.new_empty(tensor.movedim(1, -1).shape).movedim(-1, 1).copy_(tensor)


class WindowCase(Case[Windows]):
    workload_type = Windows

    def in_either_layout(self, function: Callable[..., Sequence[Array]], *tensors: Array) -> Runs:
        """Offer both of PyTorch's kernels: two conversions can cost less than the slower one."""
        own = self.storage.layout
        other = "channels_last" if own == "planar" else "planar"

        def via_other() -> Sequence[Array]:
            results = function(*(_converted(tensor, other) for tensor in tensors))
            return [_converted(result, own) for result in results]

        return {"direct": partial(function, *tensors), f"via {other}": via_other}
