"""Makes the arrays of a case. They are NumPy's, so that a run of poolkit alone loads no peer."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  It teaches NumPy the name "bfloat16".
import numpy as np

Shape = tuple[int, ...]
#: NumPy's or PyTorch's. Its shape is in planar order, whatever its layout.
Array = Any

_LINE = 64
#: Drawing every value would take longer than timing the kernels. The period is prime, so that it
#: lines up with no row or plane, and far longer than a branch predictor's memory.
_PERIOD = 262_139


@functools.cache
def _one_period(seed: int, rounded_to: str, type: str) -> Array:
    values = np.random.default_rng(seed).standard_normal(_PERIOD, dtype=np.float32)
    if np.dtype(rounded_to).kind in "iu":  # Three deviations on either side span the type.
        limits = np.iinfo(rounded_to)
        values = np.interp(values, (-3, 3), (limits.min, limits.max)).astype(np.float32)
    return values.astype(rounded_to).astype(type)


def memory_order(rank: int, layout: str) -> list[int]:
    """List the axes, outermost first."""
    return list(range(rank)) if layout == "planar" else [0, *range(2, rank), 1]


@dataclass(frozen=True)
class Storage:
    """The type, layout and alignment of features and of their gradients."""

    type: str = "float32"
    layout: str = "planar"
    #: Bytes from the start of a cache line to the start of each array.
    offset: int = 0
    #: A narrower type, whose values to hold.
    rounded_to: str = ""

    def strided(self, shape: Sequence[int], strides: Sequence[int], type: str) -> Array:
        """Allocate a dense array, whose strides count elements."""
        size = np.dtype(type).itemsize
        memory = np.empty(math.prod(shape) * size + _LINE, np.uint8)
        start = (self.offset - self.address(memory)) % _LINE
        return np.ndarray(shape, type, memory, start, [stride * size for stride in strides])

    def empty(self, shape: Shape, layout: str = "", type: str = "") -> Array:
        """Allocate an array, by default of this layout and type."""
        strides, step = [0] * len(shape), 1
        for axis in reversed(memory_order(len(shape), layout or self.layout)):
            strides[axis], step = step, step * shape[axis]
        return self.strided(shape, strides, type or self.type)

    def normal(self, shape: Shape, layout: str = "", seed: int = 0) -> Array:
        """Draw standard normal values, in memory order."""
        array = self.empty(shape, layout)
        flat = array.transpose(memory_order(len(shape), layout or self.layout)).reshape(-1)
        values = _one_period(seed, self.rounded_to or self.type, self.type)
        for start in range(0, flat.size, _PERIOD):
            flat[start : start + _PERIOD] = values[: flat.size - start]
        return array

    def boxes(self, rows: Array) -> Array:
        """Hold NumPy's float32 boxes."""
        return rows

    def address(self, array: Array) -> int:
        """Locate the first element."""
        return int(array.ctypes.data)

    def stream(self) -> int:
        """Name the CUDA stream to run on."""
        return 0
