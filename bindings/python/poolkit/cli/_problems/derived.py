"""An operator's other results: its indices and its gradient."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import poolkit
from poolkit.cli._files import Array
from poolkit.cli._problems.base import (
    Confusion,
    Operator,
    Problem,
    Rearrange,
    Region,
    Terms,
    widened,
)
from poolkit.cli._problems.boxes import Boxes, Sampled
from poolkit.cli._problems.reductions import FIRST_NAN, Maximum
from poolkit.cli._problems.unpool import MaxUnpool
from poolkit.cli._problems.windows import MaxPool

INDEX_KINDS = {
    "plane": "within a channel",
    "window": "within the window",
    "tensor": "over the whole tensor",
    "tensor_column_major": "over the whole tensor, with columns first",
}
# The library does not tell how many terms a weighted gradient sums. Even thousands err by less
# than the bound for this many, since their roundings cancel.
_WEIGHTED_TERMS = 64


@dataclass(frozen=True)
class Indices(Problem):
    forward: Maximum
    index_kind: str

    @property
    def axis_names(self) -> tuple[str, str]:
        return self.forward.axis_names

    @property
    def only_selects(self) -> bool:
        return True

    def compute(self) -> Array:
        options = {} if self.index_kind == "plane" else {"index_kind": self.index_kind}
        return self.forward.indices(**options)

    def confusions(self) -> Iterator[Confusion]:
        def of(forward: Maximum) -> Array:
            return replace(self, forward=forward).compute()

        cause = "ties going to the last cell, not the first"
        yield Confusion(cause, lambda: of(self.forward.with_last_ties()))
        yield Confusion(FIRST_NAN, lambda: of(self.forward.with_first_nan()))
        yield Confusion("cells compared in float16", lambda: of(self.forward.cast(np.float16)))
        for kind in INDEX_KINDS if isinstance(self.forward, MaxPool) else ():
            other = replace(self, index_kind=kind).compute
            yield Confusion(f"indices counted {INDEX_KINDS[kind]}", other, f"--index-kind {kind}")
        yield Confusion("indices counted over all channels of an image", self._within_image)
        yield Confusion("indices counted down the columns", self._column_major)
        for cause, problem, flags in self.forward.misreadings():
            assert isinstance(problem, Maximum)
            yield Confusion(cause, replace(self, forward=problem).compute, flags)

    def regions(self) -> Iterator[Region]:
        return self.forward.regions()

    def rearranged(self, rearrange: Rearrange) -> Problem:
        return replace(self, forward=self.forward.rearranged(rearrange))

    def _column_major(self) -> Array:
        indices, sides = self.forward.indices(), self.forward.sides
        positions = np.arange(math.prod(sides)).reshape(sides[::-1]).T.ravel()
        return np.where(indices < 0, indices, positions[indices])

    def _within_image(self) -> Array:
        indices, sides = self.forward.indices(), self.forward.sides
        channels = np.arange(indices.shape[-len(sides) - 1]).reshape(-1, *[1] * len(sides))
        return np.where(indices < 0, indices, indices + channels * math.prod(sides))


@dataclass(frozen=True)
class Gradient(Problem):
    forward: Operator
    grad_output: Array

    @property
    def only_selects(self) -> bool:
        return isinstance(self.forward, MaxUnpool)

    def compute(self) -> Array:
        # These take their sizes from the gradient, so the library cannot see a mismatch.
        if isinstance(self.forward, Boxes | MaxUnpool):
            given, shape = self.grad_output.shape, self.forward.compute().shape
            if given != shape:
                raise ValueError(f"grad_output has shape {list(given)}, but must be {list(shape)}")
        return self.forward.backward(self.grad_output)

    def confusions(self) -> Iterator[Confusion]:
        for cause, problem, flags in self.forward.misreadings():
            yield Confusion(cause, replace(self, forward=problem).compute, flags)
        yield from self.forward.fitted_to(self.grad_output).backward_confusions(self.grad_output)
        if self.spatial_axes > 1:
            *leading, rows, columns = shape = self.grad_output.shape
            transposed = self.grad_output.reshape(*leading, columns, rows).swapaxes(-1, -2)
            cause = f"the {self.forward.UNITS} of grad_output transposed"
            yield Confusion(cause, replace(self, grad_output=transposed.reshape(shape)).compute)

    def terms(self) -> Terms | None:
        if self.only_selects:
            return None
        forward, gradient = self.forward.fitted_to(self.grad_output), widened(self.grad_output)
        counted = isinstance(forward, Maximum)
        number = forward.backward(np.ones_like(gradient)) if counted else np.array(_WEIGHTED_TERMS)
        magnitude = np.abs(forward.backward(np.abs(gradient)))
        if not isinstance(forward, Sampled):
            return Terms(number, magnitude)
        # A position's last bits move weight between neighbours, and may be all that a cell gets.
        nearby = getattr(poolkit, f"max_pool{self.spatial_axes}d")(magnitude, 3, 1, 1)
        return Terms(
            number, magnitude, 2 * np.finfo(nearby.dtype).eps * max(forward.sides) * nearby
        )

    def regions(self) -> Iterator[Region]:
        shape, sides = self.grad_output.shape, self.grad_output.shape[-self.spatial_axes :]
        labels = np.arange(math.prod(sides)).reshape(sides)
        if isinstance(self.forward, Boxes):
            boxes = np.arange(shape[0]).reshape(-1, 1, *[1] * self.spatial_axes)
            yield Region("cells that several boxes share", self._mixing(boxes))
            labels = labels + boxes * labels.size
        yield Region(f"cells that several {self.forward.UNITS} share", self._mixing(labels))

    def rearranged(self, rearrange: Rearrange) -> Problem:
        forward = self.forward.rearranged(rearrange)
        return replace(self, forward=forward, grad_output=rearrange(self.grad_output))

    def _mixing(self, labels: Array) -> Array:
        """The cells that get a gradient from outputs of different labels: there the labels vary."""
        forward = self.forward.fitted_to(self.grad_output)
        spread = np.broadcast_to(labels / (labels.max() + 1), self.grad_output.shape)
        weight, first, second = (forward.backward(spread**power) for power in range(3))
        mixed: Array = weight * second - first**2 > 1e-14 * weight**2
        return mixed
