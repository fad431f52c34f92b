"""What the command needs to know of any result: its golden, its usual bugs and its odd corners."""

import abc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

import poolkit
from poolkit.cli._files import Array

SomeOperator = TypeVar("SomeOperator", bound="Operator")
Rearrange: TypeAlias = Callable[[Array], Array]

#: A confusion that would list more cells than this at once is not tried.
MOST_LINKS = 1 << 24


class Confusion(NamedTuple):
    """A bug, and what a kernel that has it gives. ValueError says that it cannot apply."""

    cause: str
    compute: Callable[[], Array]
    #: The flags that state it, or "" if there are none.
    flags: str = ""


class Misreading(NamedTuple):
    """A bug that solves another problem, and so spoils values, indices and gradients alike."""

    cause: str
    problem: "Operator"
    flags: str = ""


class Region(NamedTuple):
    name: str
    #: It broadcasts to the result.
    mask: Array


class Terms(NamedTuple):
    """What is summed into each element of a result."""

    number: Array
    #: The sum of their absolute values.
    magnitude: Array
    #: What another rounding of the samples' positions could add.
    slack: Array | float = 0.0


class Links(NamedTuple):
    """The cells that one plane of the result draws on."""

    #: Which plane of x, counted over images and channels.
    plane: int
    #: [outputs, taps] positions within it, and -1 for none.
    cells: Array
    weights: Array | float = 1.0


def spell(name: str, value: Any) -> list[str]:
    """An option as it is typed."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}", *map(str, value if isinstance(value, list) else [value])]


def one_or_each(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def widened(array: Array) -> Array:
    return array if array.dtype == np.float64 else array.astype(np.float32)


def _keep_first(plane: Array, cells: Array, values: Array) -> None:
    unwritten = plane[cells] == 0
    np.put(plane, cells[unwritten][::-1], values[unwritten][::-1])


@dataclass(frozen=True)
class Problem(abc.ABC):
    """One result to compute. Arrays are in planar order, and fields are named as flags are."""

    spatial_axes: int

    @abc.abstractmethod
    def compute(self) -> Array: ...

    @abc.abstractmethod
    def confusions(self) -> Iterator[Confusion]:
        """The likeliest first. Which there are must not depend on the channels."""

    @abc.abstractmethod
    def rearranged(self, rearrange: Rearrange) -> "Problem":
        """The problem with `rearrange` applied to each array that has a layout."""

    @property
    def axis_names(self) -> tuple[str, str]:
        """The result's first axis, and its spatial axes together."""
        return "batch", "position"

    @property
    def only_selects(self) -> bool:
        """Whether the result is free of arithmetic, and so must match exactly."""
        return False

    def terms(self) -> Terms | None:
        """None if nothing is summed."""
        return None

    def regions(self) -> Iterator[Region]:
        """Parts of the result that a kernel handles apart from the rest."""
        yield from ()

    @property
    def side_names(self) -> list[str]:
        return ["slice", "row", "column"][-self.spatial_axes :]


@dataclass(frozen=True)
class Operator(Problem):
    """A forward pass."""

    #: What the operator pools into one output.
    UNITS: ClassVar[str] = "windows"

    x: Array

    @abc.abstractmethod
    def backward(self, grad_output: Array) -> Array: ...

    def misreadings(self) -> Iterator[Misreading]:
        if self.x.ndim == self.spatial_axes + 2:
            yield Misreading("the batch index ignored", self._on_first_image())

    def confusions(self) -> Iterator[Confusion]:
        for cause, problem, flags in self.misreadings():
            yield Confusion(cause, problem.compute, flags)
        if self.x.dtype == np.float32:
            yield Confusion("x rounded to float16", lambda: self.cast(np.float16).compute())
        if not self.only_selects:
            yield Confusion("arithmetic in float64", lambda: self.cast(np.float64).compute())

    def backward_confusions(self, grad_output: Array) -> Iterator[Confusion]:
        """Those that only a gradient can have."""
        cause = "overlapping gradients overwritten, not added"
        yield Confusion(cause, lambda: self._scatter(grad_output, self._links(), np.put))
        cause = "only the first of overlapping gradients kept"
        yield Confusion(cause, lambda: self._scatter(grad_output, self._links(), _keep_first))

    def fitted_to(self, grad_output: Array) -> "Operator":
        """The forward pass that gave `grad_output` its shape."""
        return self

    def rearranged(self: SomeOperator, rearrange: Rearrange) -> SomeOperator:
        return replace(self, x=rearrange(self.x))

    def cast(self: SomeOperator, dtype: Any) -> SomeOperator:
        return replace(self, x=self.x.astype(dtype))

    @property
    def sides(self) -> tuple[int, ...]:
        return self.x.shape[-self.spatial_axes :]

    def _on_first_image(self) -> "Operator":
        return replace(self, x=np.broadcast_to(self.x[:1], self.x.shape))

    def _links(self) -> Iterable[Links]:
        """For each plane of the result, in order."""
        raise ValueError("the cells that this operator reads are not listed")

    def _scatter(self, grad_output: Array, links: Iterable[Links], store: Any) -> Array:
        """The gradient, if `store(plane, cells, values)` is how terms get into it."""
        size = math.prod(self.sides)
        planes = np.zeros((self.x.size // size, size + 1))  # Cell -1 is a spare.
        rows = widened(grad_output).reshape(-1, math.prod(grad_output.shape[-len(self.sides) :]), 1)
        for row, (plane, cells, weights) in zip(rows, links, strict=True):
            store(planes[plane], cells.ravel(), np.broadcast_to(row * weights, cells.shape).ravel())
        return planes[:, :-1].reshape(self.x.shape)

    def _planes(self, array: Array) -> Array:
        return array.reshape(-1, math.prod(array.shape[-self.spatial_axes :]))

    def _on_plane(self: SomeOperator, plane: Array | float) -> SomeOperator:
        """The problem of one channel that holds `plane` in every image. It shows the geometry."""
        shape = (*self.x.shape[: -self.spatial_axes - 1], 1, *self.sides)
        return replace(self, x=np.broadcast_to(plane, shape))

    def _magnitude(self) -> Array:
        """That of Terms, for an average."""
        magnitude: Array = np.abs(replace(self, x=np.abs(widened(self.x))).compute())
        return magnitude

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        """`name` has {} where the function's has 1d, 2d or 3d."""
        return getattr(poolkit, name.format(f"{self.spatial_axes}d"))(*arguments, **options)

    def _each_axis(self, values: list[Any]) -> list[Any]:
        return values * (self.spatial_axes // len(values))

    def _with(self, cause: str, **changes: Any) -> Iterator[Misreading]:
        """The problem with other options, unless they are the ones it has."""
        if all(getattr(self, name) != value for name, value in changes.items()):
            flags = " ".join(word for change in changes.items() for word in spell(*change))
            yield Misreading(cause, replace(self, **changes), flags)
