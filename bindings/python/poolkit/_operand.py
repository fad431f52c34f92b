"""An array as the library sees it: a description and an address, with what keeps them valid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from poolkit._native import TensorDesc


class Operand(NamedTuple):
    desc: TensorDesc
    address: int
    array: Any
    #: What `address` points into, where that is not `array` itself: a copy, or a DLPack capsule.
    owner: object = None

    def written(self) -> Any:
        """The caller's array, once a result is at `address`."""
        if isinstance(self.owner, np.ndarray) and self.owner is not self.array:
            self.array[...] = self.owner
        return self.array


def addresses_of(operands: Sequence[Operand | None]) -> list[int]:
    return [operand.address if operand else 0 for operand in operands]
