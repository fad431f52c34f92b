"""Each operator's inputs and options, and the ways in which kernels usually misread them."""

import abc
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

import poolkit
from poolkit.cli._files import Array

Pairs: TypeAlias = list[tuple[int, int]]


class Confusion(NamedTuple):
    cause: str
    #: The flags that state `problem`, or "" if there are none.
    flags: str
    problem: "Problem"


class Terms(NamedTuple):
    """What is summed into each element of a result."""

    #: At least the number of terms.
    number: Array
    #: The sum of their absolute values.
    magnitude: Array


def _spell(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return " ".join([f"--{flag}", *map(str, value if isinstance(value, list) else [value])])


def _one_or_each(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _widened(array: Array) -> Array:
    return array if array.dtype == np.float64 else array.astype(np.float32)


@dataclass(frozen=True)
class Problem(abc.ABC):
    """Arrays are in planar order, and each field is named as its flag is."""

    #: The result's first axis, and its spatial axes together.
    AXIS_NAMES: ClassVar[tuple[str, str]] = ("batch", "position")

    x: Array
    spatial_axes: int

    @abc.abstractmethod
    def compute(self) -> Array: ...

    @abc.abstractmethod
    def confusions(self) -> Iterator[Confusion]:
        """The likeliest first."""

    def terms(self) -> Terms | None:
        """None if the operator sums nothing."""
        return None

    def rearranged(self, rearrange: Callable[[Array], Array]) -> "Problem":
        """The problem with `rearrange` applied to each array that has a layout."""
        return replace(self, x=rearrange(self.x))

    def _call(self, family: str, *arguments: Any, **options: Any) -> Array:
        function = getattr(poolkit, f"{family}{self.spatial_axes}d")
        result: Array = function(self.x, *arguments, **options)
        return result

    def _each_axis(self, values: list[Any]) -> list[Any]:
        return values * (self.spatial_axes // len(values))

    def _magnitude(self) -> Array:
        """That of Terms, for an average."""
        magnitude: Array = np.abs(replace(self, x=np.abs(_widened(self.x))).compute())
        return magnitude

    def _in_float64(self) -> Confusion:
        return Confusion("arithmetic in float64", "", replace(self, x=self.x.astype(np.float64)))

    def _with(self, cause: str, **changes: Any) -> Iterator[Confusion]:
        """The problem with other options, unless they are the ones it has."""
        if all(getattr(self, name) != value for name, value in changes.items()):
            flags = " ".join(_spell(name, value) for name, value in changes.items())
            yield Confusion(cause, flags, replace(self, **changes))


@dataclass(frozen=True)
class RoiProblem(Problem):
    AXIS_NAMES = ("box", "bin")

    boxes: Array
    output_size: list[int]
    spatial_scale: list[float]

    def confusions(self) -> Iterator[Confusion]:
        scales = self.spatial_scale
        yield from self._with("swapped height and width scales", spatial_scale=scales[::-1])
        yield from self._with("no scaling of the boxes", spatial_scale=[1.0] * len(scales))
        yield from self._with("the reciprocal scale", spatial_scale=[1 / scale for scale in scales])
        yield from self._with("swapped output height and width", output_size=self.output_size[::-1])
        swapped = replace(self, boxes=self.boxes[:, [0, 2, 1, 4, 3]])
        yield Confusion("boxes read as y1, x1, y2, x2", "", swapped)


@dataclass(frozen=True)
class RoiPool(RoiProblem):
    def compute(self) -> Array:
        size, scale = _one_or_each(self.output_size), _one_or_each(self.spatial_scale)
        pooled: Array = poolkit.roi_pool(self.x, self.boxes, size, scale)
        return pooled


@dataclass(frozen=True)
class RoiAlign(RoiProblem):
    sampling_ratio: int
    aligned: bool
    mode: Any

    def compute(self) -> Array:
        size, (scale,) = _one_or_each(self.output_size), self.spatial_scale
        return poolkit.roi_align(
            self.x, self.boxes, size, scale, self.sampling_ratio, self.aligned, mode=self.mode
        )

    def confusions(self) -> Iterator[Confusion]:
        ratios = [ratio for ratio in (0, 1, 2, 3, 4) if ratio != max(self.sampling_ratio, 0)]
        shift = "no half-pixel shift" if self.aligned else "a half-pixel shift"
        yield from self._with(shift, aligned=not self.aligned)
        for ratio in ratios:
            yield from self._with("another sampling ratio", sampling_ratio=ratio)
        for mode in ("avg", "max", "max_corner"):
            yield from self._with("another mode", mode=mode)
        yield from super().confusions()
        for ratio in ratios:
            cause = f"{shift} and another sampling ratio"
            yield from self._with(cause, aligned=not self.aligned, sampling_ratio=ratio)
        yield self._in_float64()

    def terms(self) -> Terms | None:
        if self.mode != "avg":
            return None
        corners = self.boxes[:, 1:].astype(np.float64) * self.spatial_scale[0]
        bin_sizes = np.abs(corners[:, 2:] - corners[:, :2]) / self.output_size[::-1]
        grids = (
            np.full_like(bin_sizes, self.sampling_ratio)
            if self.sampling_ratio > 0
            else bin_sizes + 1
        )
        corners_per_bin = 4 * grids.prod(axis=1).reshape(-1, 1, 1, 1)
        return Terms(corners_per_bin, self._magnitude())


def _read_by_side(pads: Sequence[int]) -> Pairs:
    """All leading pads, then all trailing ones: top, left, bottom, right."""
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


def _read_by_axis(pads: Sequence[int]) -> Pairs:
    """Each axis's two pads together: top, bottom, left, right."""
    return list(zip(pads[::2], pads[1::2], strict=True))


def _flatten(groups: Iterable[Iterable[int]]) -> list[int]:
    return list(itertools.chain(*groups))


@dataclass(frozen=True)
class WindowProblem(Problem):
    kernel_size: list[int]
    stride: list[int] | None
    #: Numbers, or one word.
    padding: list[Any]
    #: The specification's list, which takes the place of `padding`.
    pads: list[int] | None
    dilation: list[int]
    ceil_mode: bool

    def _pads_of(self, pairs: Pairs) -> list[int]:
        """The specification's list for a (before, after) pair on each axis."""
        return _flatten(zip(*pairs, strict=True))

    def _padding(self) -> Any:
        both_sides = self.pads is not None and len(self.pads) == 2 * self.spatial_axes
        given = self.pads or self.padding
        return _read_by_side(given) if both_sides else _one_or_each(given)

    def _options(self, padding: Any) -> tuple[Any, Any, Any, Any, bool]:
        return _one_or_each(self.kernel_size), self.stride, padding, self.dilation, self.ceil_mode

    def confusions(self) -> Iterator[Confusion]:
        yield from self._other_pad_orders()
        yield from self._with("the other rounding of the output size", ceil_mode=not self.ceil_mode)
        if self.pads is None:
            for rule in ("same", "same_lower", "valid"):
                yield from self._with("another padding rule", padding=[rule])
        yield from self._with("a stride of 1", stride=[1])
        if self.stride is not None:
            yield from self._with("the kernel size as the stride", stride=self.kernel_size)
            yield from self._with("the strides in reverse order", stride=self.stride[::-1])
        yield from self._with("the kernel's axes reversed", kernel_size=self.kernel_size[::-1])

    def _other_pad_orders(self) -> Iterator[Confusion]:
        if self.pads is None:
            yield from self._with("another pad order", padding=self.padding[::-1])
        elif len(self.pads) == 2 * self.spatial_axes:
            for pairs in (_read_by_side(self.pads), _read_by_axis(self.pads)):
                for order in (pairs, pairs[::-1], [(after, before) for before, after in pairs]):
                    yield from self._with("another pad order", pads=self._pads_of(order))
        else:
            yield from self._with("another pad order", pads=self.pads[::-1])


@dataclass(frozen=True)
class MaxPool(WindowProblem):
    def compute(self) -> Array:
        return self._call("max_pool", *self._options(self._padding()))


@dataclass(frozen=True)
class AvgPool(WindowProblem):
    count_include_pad: bool
    divisor_override: int | None

    def compute(self) -> Array:
        *window, dilation, ceil_mode = self._options(self._padding())
        divisor = self.count_include_pad, self.divisor_override
        return self._call("avg_pool", *window, ceil_mode, *divisor, dilation=dilation)

    def confusions(self) -> Iterator[Confusion]:
        counted = self.count_include_pad
        cause = f"padding {'left out of' if counted else 'counted in'} the divisor"
        yield from self._with(cause, count_include_pad=not counted)
        if self.divisor_override is not None:
            yield Confusion("the given divisor ignored", "", replace(self, divisor_override=None))
        yield from self._with("the whole kernel as every divisor", divisor_override=self._taps())
        yield from self._with("no division", divisor_override=1)
        yield from self._with("no dilation", dilation=[1])
        yield from super().confusions()
        yield self._in_float64()

    def terms(self) -> Terms:
        return Terms(np.array(self._taps()), self._magnitude())

    def _taps(self) -> int:
        return math.prod(self._each_axis(self.kernel_size))


@dataclass(frozen=True)
class MaxPool3dGrad(WindowProblem):
    grad_output: Array

    def compute(self) -> Array:
        if self.pads is None:
            options = self._options(_one_or_each(self.padding))
            return poolkit.max_pool3d_grad(self.x, self.grad_output, *options)
        # Only the specification's own entry point takes a gradient sized by the front pads alone.
        if self.ceil_mode or set(self.dilation) != {1}:
            raise ValueError("--pads is given, so --ceil-mode and --dilation must be left out")
        ksize, strides = (
            [1, 1, *(sizes * 3 if len(sizes) == 1 else sizes)]
            for sizes in (self.kernel_size, self.stride or self.kernel_size)
        )
        grads = self.grad_output
        return poolkit.cann.max_pool3d_grad(
            self.x, grads, grads, ksize, strides, "CALCULATED", self.pads
        )

    def rearranged(self, rearrange: Callable[[Array], Array]) -> Problem:
        return replace(self, x=rearrange(self.x), grad_output=rearrange(self.grad_output))

    def terms(self) -> Terms:
        x, gradient = _widened(self.x), _widened(self.grad_output)
        number = replace(self, x=x, grad_output=np.ones_like(gradient)).compute()
        return Terms(number, replace(self, x=x, grad_output=np.abs(gradient)).compute())

    def _pads_of(self, pairs: Pairs) -> list[int]:
        return _flatten(pairs)


@dataclass(frozen=True)
class AdaptiveProblem(Problem):
    output_size: list[int | None]

    def confusions(self) -> Iterator[Confusion]:
        yield from self._with("the output sizes reversed", output_size=self.output_size[::-1])
        if all(0 < bins <= cells for cells, bins in self._cells_and_bins()):
            stride = [cells // bins for cells, bins in self._cells_and_bins()]
            kernel = [cells // bins + cells % bins for cells, bins in self._cells_and_bins()]
            windows = self._as_windows(
                self.x, self.spatial_axes, kernel, stride, [0], None, [1], False
            )
            yield Confusion("windows of one size and stride in place of bins", "", windows)

    @abc.abstractmethod
    def _as_windows(self, *fields: Any) -> WindowProblem: ...

    def _cells_and_bins(self) -> Pairs:
        sizes = zip(
            self.x.shape[-self.spatial_axes :], self._each_axis(self.output_size), strict=True
        )
        return [(cells, cells if bins is None else bins) for cells, bins in sizes]


@dataclass(frozen=True)
class AdaptiveAvgPool(AdaptiveProblem):
    def compute(self) -> Array:
        return self._call("adaptive_avg_pool", self.output_size)

    def confusions(self) -> Iterator[Confusion]:
        yield from super().confusions()
        yield self._in_float64()

    def terms(self) -> Terms:
        sides = [min(cells // bins + 2, cells) for cells, bins in self._cells_and_bins()]
        return Terms(np.array(math.prod(sides)), self._magnitude())

    def _as_windows(self, *fields: Any) -> WindowProblem:
        fields += True, None  # Without padding, the divisor needs no option.
        return AvgPool(*fields)


@dataclass(frozen=True)
class AdaptiveMaxPool(AdaptiveProblem):
    def compute(self) -> Array:
        return self._call("adaptive_max_pool", self.output_size)

    def _as_windows(self, *fields: Any) -> WindowProblem:
        return MaxPool(*fields)


@dataclass(frozen=True)
class MaxUnpool(Problem):
    indices: Array
    kernel_size: list[int]
    stride: list[int] | None
    padding: list[int]
    output_size: list[int] | None

    def compute(self) -> Array:
        window = self.kernel_size, self.stride, self.padding
        size = self.output_size and _one_or_each(self.output_size)
        return self._call("max_unpool", self.indices, *window, size)

    def confusions(self) -> Iterator[Confusion]:
        spatial = tuple(range(-self.spatial_axes, 0))
        backwards = self.rearranged(lambda array: np.flip(array, spatial))
        yield Confusion("the first of equal indices winning", "", backwards)
        if self.output_size is not None:
            yield Confusion("the default output size", "", replace(self, output_size=None))
        yield from self._with("a stride of 1", stride=[1])

    def rearranged(self, rearrange: Callable[[Array], Array]) -> Problem:
        return replace(self, x=rearrange(self.x), indices=rearrange(self.indices))
