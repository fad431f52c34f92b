"""Pooling to a given size."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._problems.base import Confusion, Misreading, Operator, Terms, widened
from poolkit.cli._problems.reductions import Average, Maximum
from poolkit.cli._problems.windows import AvgPool, MaxPool


@dataclass(frozen=True)
class Adaptive(Operator):
    UNITS = "bins"

    output_size: list[int | None]

    def misreadings(self) -> Iterator[Misreading]:
        yield from self._with("the output sizes reversed", output_size=self.output_size[::-1])
        if all(0 < bins <= cells for cells, bins in self._cells_and_bins()):
            stride = [cells // bins for cells, bins in self._cells_and_bins()]
            kernel = [cells // bins + cells % bins for cells, bins in self._cells_and_bins()]
            kind = MaxPool if self.only_selects else AvgPool
            windows = kind(self.spatial_axes, self.x, kernel, stride, [0], None, [1], False)
            yield Misreading("windows of one size and stride in place of bins", windows)
        yield from super().misreadings()

    def confusions(self) -> Iterator[Confusion]:
        yield from super().confusions()
        yield Confusion("the ends of bins rounded down, not up", self._with_disjoint_bins)

    @abc.abstractmethod
    def _reduce_runs(self, array: Array, starts: Array, axis: int) -> Array: ...

    def _with_disjoint_bins(self) -> Array:
        result = widened(self.x)
        for axis, (cells, bins) in enumerate(self._cells_and_bins(), -self.spatial_axes):
            result = self._reduce_runs(result, np.arange(bins) * cells // bins, axis)
        return result

    def _cells_and_bins(self) -> list[tuple[int, int]]:
        sizes = zip(self.sides, self._each_axis(self.output_size), strict=True)
        return [(cells, cells if bins is None else bins) for cells, bins in sizes]


@dataclass(frozen=True)
class AdaptiveMaxPool(Adaptive, Maximum):
    def pool(self, **options: Any) -> Any:
        return self._call("adaptive_max_pool{}", self.x, self.output_size, **options)

    def backward(self, grad_output: Array) -> Array:
        arguments = grad_output, self.indices(), self.x.shape, self.output_size
        gradient: Array = self._call("adaptive_max_pool{}_backward", *arguments)
        return gradient

    def _reduce_runs(self, array: Array, starts: Array, axis: int) -> Array:
        return np.maximum.reduceat(array, starts, axis)


@dataclass(frozen=True)
class AdaptiveAvgPool(Adaptive, Average):
    def compute(self) -> Array:
        means: Array = self._call("adaptive_avg_pool{}", self.x, self.output_size)
        return means

    def backward(self, grad_output: Array) -> Array:
        arguments = grad_output, self.x.shape, self.output_size
        gradient: Array = self._call("adaptive_avg_pool{}_backward", *arguments)
        return gradient

    def terms(self) -> Terms:
        first, last = self._as_maximum().corners()
        return Terms((last - first + 1).prod(axis=0), self._magnitude())

    def _as_maximum(self) -> Maximum:
        return AdaptiveMaxPool(self.spatial_axes, self.x, self.output_size)

    def _reduce_runs(self, array: Array, starts: Array, axis: int) -> Array:
        sums, counts = (np.add.reduceat(one, starts, axis) for one in (array, np.ones_like(array)))
        means: Array = sums / counts
        return means
