"""Unpooling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._problems.base import Confusion, Misreading, Operator, Rearrange, one_or_each


@dataclass(frozen=True)
class MaxUnpool(Operator):
    indices: Array
    kernel_size: list[int]
    stride: list[int] | None
    padding: list[int]
    output_size: list[int] | None

    @property
    def only_selects(self) -> bool:
        return True

    def compute(self) -> Array:
        window = self.kernel_size, self.stride, self.padding
        size = self.output_size and one_or_each(self.output_size)
        sparse: Array = self._call("max_unpool{}", self.x, self.indices, *window, size)
        return sparse

    def backward(self, grad_output: Array) -> Array:
        gradient: Array = self._call("max_unpool{}_backward", grad_output, self.indices)
        return gradient

    def misreadings(self) -> Iterator[Misreading]:
        if self.output_size is not None:
            yield Misreading("the default output size", replace(self, output_size=None))
        yield from self._with("a stride of 1", stride=[1])
        yield from super().misreadings()

    def confusions(self) -> Iterator[Confusion]:
        spatial = tuple(range(-self.spatial_axes, 0))
        backwards = self.rearranged(lambda array: np.flip(array, spatial))
        yield Confusion("the first of equal indices winning", backwards.compute)
        yield Confusion("the elements of equal indices added up", self._added)
        yield from super().confusions()

    def backward_confusions(self, grad_output: Array) -> Iterator[Confusion]:
        def gathered() -> Array:
            planes = np.take_along_axis(self._planes(grad_output), self._planes(self.indices), 1)
            return planes.reshape(self.x.shape)

        yield Confusion("a gradient for each of equal indices, not the last alone", gathered)

    def rearranged(self, rearrange: Rearrange) -> "MaxUnpool":
        return replace(self, x=rearrange(self.x), indices=rearrange(self.indices))

    def _added(self) -> Array:
        sums = np.zeros(self.compute().shape)
        planes, indices = self._planes(sums), self._planes(self.indices)
        np.add.at(planes, (np.arange(len(planes))[:, None], indices), self._planes(self.x))
        return sums
