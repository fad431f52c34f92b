"""What the maxima of whole cells have in common, and likewise their averages."""

import abc
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._problems.base import MOST_LINKS, Confusion, Links, Misreading, Operator, Region

FIRST_NAN = "the first of several NaNs winning, not the last"


@dataclass(frozen=True)
class Maximum(Operator):
    @abc.abstractmethod
    def pool(self, **options: Any) -> Any:
        """Calls the library's function with further options."""

    @property
    def only_selects(self) -> bool:
        return True

    def compute(self) -> Array:
        maxima: Array = self.pool()
        return maxima

    def indices(self, **options: Any) -> Array:
        indices: Array = self.pool(return_indices=True, **options)[1]
        return indices

    def with_last_ties(self) -> "Maximum":
        """Each cell becomes its rank in its plane, and of equal cells the later is higher."""
        order = self._planes(self.x.astype(np.float64)).argsort(kind="stable")
        return replace(self, x=self._as_cells(order.argsort()).reshape(self.x.shape))

    def with_first_nan(self) -> "Maximum":
        """It has the indices of a kernel in which NaNs tie as numbers do."""
        return replace(self, x=np.where(np.isnan(self.x), np.inf, self.x).astype(self.x.dtype))

    def misreadings(self) -> Iterator[Misreading]:
        if self.x.dtype.kind not in "iu":
            numbers = np.where(np.isnan(self.x), -np.inf, self.x).astype(self.x.dtype)
            yield Misreading("NaN ignored, not passed on", replace(self, x=numbers))
        yield from super().misreadings()

    def confusions(self) -> Iterator[Confusion]:
        def raised(floor: Array) -> Array:
            maxima = self.compute()
            return np.where(maxima < floor, floor, maxima)

        for cause, floor in self._floors():
            yield Confusion(cause, partial(raised, floor))
        yield from super().confusions()

    def backward_confusions(self, grad_output: Array) -> Iterator[Confusion]:
        def lost(floor: Array) -> Array:
            return self.backward(grad_output * ~(self.compute() < floor))

        def to_ties(shared: bool) -> Array:
            return self._scatter(grad_output, self._tied_links(shared), np.add.at)

        cause = "ties going to the last cell, not the first"
        yield Confusion(cause, lambda: self.with_last_ties().backward(grad_output))
        yield Confusion(FIRST_NAN, lambda: self.with_first_nan().backward(grad_output))
        yield Confusion("ties going to all cells, not the first", partial(to_ties, False))
        yield Confusion("ties sharing the gradient equally", partial(to_ties, True))
        yield from super().backward_confusions(grad_output)
        for cause, floor in self._floors():
            yield Confusion(cause, partial(lost, floor))

    def regions(self) -> Iterator[Region]:
        maxima, indices = self.pool(return_indices=True)
        yield Region(f"{self.UNITS} without a cell", indices < 0)
        yield Region(f"{self.UNITS} that hold NaN", np.isnan(maxima))
        yield Region(f"{self.UNITS} with a tie", self.with_last_ties().indices() != indices)
        winners = np.unravel_index(np.maximum(indices, 0), self.sides)
        for end, corners in zip(("first", "last"), self.corners(), strict=True):
            for side, winner, corner in zip(self.side_names, winners, corners, strict=True):
                name = f"{self.UNITS} whose maximum is in their {end} {side}"
                yield Region(name, winner == corner)
        yield from super().regions()

    def corners(self) -> list[Array]:
        """Each output's first and last cell, as [axis, ...]. Without a cell, the last is -1."""
        ramp = self._as_cells(np.arange(math.prod(self.sides))).reshape(self.sides)
        first, last = (self._on_plane(plane).indices() for plane in (-ramp, ramp))
        return [
            np.where(last < 0, none, np.unravel_index(np.maximum(cell, 0), self.sides))
            for cell, none in ((first, 0), (last, -1))
        ]

    def taps(self) -> Iterator[Links]:
        """Every cell of every window."""
        axes, channels = self.spatial_axes, self.x.shape[-self.spatial_axes - 1]
        outputs = math.prod(self._on_plane(0.0).compute().shape[-axes:])
        firsts, lasts = (corner.reshape(axes, -1, outputs, 1) for corner in self.corners())
        step = np.reshape(self._steps(), (-1, 1, 1))
        for row, planes in enumerate(self._source_planes().reshape(-1, channels)):
            first, last = firsts[:, row], lasts[:, row]
            kernel = np.maximum((last - first) // step, 0).max(axis=(1, 2)) + 1
            if outputs * math.prod(kernel) > MOST_LINKS:
                raise ValueError("too many cells to list")
            points = first + step * np.indices(kernel).reshape(axes, 1, -1)
            cells = np.ravel_multi_index(tuple(points), self.sides, mode="clip")
            cells[(points > last).any(axis=0)] = -1
            yield from (Links(plane, cells) for plane in planes)

    def _as_cells(self, positions: Array) -> Array:
        """In a type that holds them and, if one can, keeps the arithmetic of the bins' edges."""
        wide = self.x.dtype == np.float64 or math.prod(self.sides) > 2**24
        return positions.astype(np.float64 if wide else np.float32)

    def _steps(self) -> list[int]:
        """Between the cells of a window."""
        return [1]

    def _source_planes(self) -> Array:
        """The plane of x for each plane of the result."""
        return np.arange(self.x.size // math.prod(self.sides))

    def _floors(self) -> Iterator[tuple[str, Array]]:
        """Bugs that let a constant compete with the cells, and that constant for each output."""
        yield "a maximum that starts from zero", np.zeros(1)
        if self.x.dtype.kind not in "iu":
            lowest = np.nextafter(np.full(1, -np.inf, self.x.dtype), np.zeros(1, self.x.dtype))
            yield "a maximum that starts from the lowest finite number, not -inf", lowest

    def _links(self) -> Iterable[Links]:
        return map(Links, self._source_planes(), self._planes(self.indices())[..., None])

    def _tied_links(self, shared: bool) -> Iterator[Links]:
        x, maxima = self._planes(self.x), self._planes(self.compute())
        for (plane, cells, _), maximum in zip(self.taps(), maxima, strict=True):
            tied = (x[plane][cells] == maximum[:, None]) & (cells >= 0)
            weights = 1 / tied.sum(axis=1, keepdims=True).clip(1) if shared else 1.0
            yield Links(plane, np.where(tied, cells, -1), weights)


@dataclass(frozen=True)
class Average(Operator):
    @abc.abstractmethod
    def _as_maximum(self) -> Maximum:
        """That of the same windows."""

    def _links(self) -> Iterator[Links]:
        means_of_ones = self._planes(self._on_plane(1.0).compute())[0, :, None]
        for plane, cells, _ in self._as_maximum().taps():
            yield Links(plane, cells, means_of_ones / (cells >= 0).sum(1, keepdims=True).clip(1))
