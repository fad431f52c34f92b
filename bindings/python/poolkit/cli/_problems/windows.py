"""Sliding windows."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np

import poolkit
from poolkit.cli._files import Array
from poolkit.cli._problems.base import Misreading, Operator, Region, Terms, one_or_each
from poolkit.cli._problems.reductions import Average, Maximum

Pairs: TypeAlias = Sequence[tuple[int, int]]


def _read_by_side(pads: Sequence[int]) -> Pairs:
    """All leading pads, then all trailing ones: top, left, bottom, right."""
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


def _read_by_axis(pads: Sequence[int]) -> Pairs:
    """Each axis's two pads together: top, bottom, left, right."""
    return list(zip(pads[::2], pads[1::2], strict=True))


def _flatten(groups: Iterable[Iterable[int]]) -> list[int]:
    return list(itertools.chain(*groups))


@dataclass(frozen=True)
class Windows(Operator):
    kernel_size: list[int]
    stride: list[int] | None
    #: Numbers, or one word.
    padding: list[Any]
    #: The specification's list, which takes the place of `padding`.
    pads: list[int] | None
    dilation: list[int]
    ceil_mode: bool

    @staticmethod
    def pads_of(pairs: Pairs) -> list[int]:
        """The specification's list for a (before, after) pair on each axis."""
        return _flatten(zip(*pairs, strict=True))

    def misreadings(self) -> Iterator[Misreading]:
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
        yield from self._with("no dilation", dilation=[1])
        yield from self._other_pads()
        yield from super().misreadings()

    def regions(self) -> Iterator[Region]:
        if self.ceil_mode:
            overhang = self._pooled_ones(None) != self._pooled_ones(self._taps())
            yield Region("windows that ceil_mode adds", overhang)
        yield Region("windows that touch padding", self._touch_padding())
        yield from super().regions()

    def _taps(self) -> int:
        return math.prod(self._each_axis(self.kernel_size))

    def _pooled_ones(self, divisor: int | None) -> Array:
        options = self._window() | {"count_include_pad": True, "divisor_override": divisor}
        means: Array = self._call("avg_pool{}", self._on_plane(1.0).x, **options)
        return means

    def _touch_padding(self) -> Array:
        return self._pooled_ones(1) < self._taps()

    def _padding(self) -> Any:
        both_sides = self.pads is not None and len(self.pads) == 2 * self.spatial_axes
        given = self.pads or self.padding
        return _read_by_side(given) if both_sides else one_or_each(given)

    def _window(self) -> dict[str, Any]:
        return {
            "kernel_size": one_or_each(self.kernel_size),
            "stride": self.stride,
            "padding": self._padding(),
            "dilation": self.dilation,
            "ceil_mode": self.ceil_mode,
        }

    def _as_maximum(self) -> "MaxPool":
        return MaxPool(*(getattr(self, field.name) for field in fields(Windows)))

    def _other_pads(self) -> Iterator[Misreading]:
        if isinstance(padding := self._padding(), str):
            return
        each = self._each_axis(padding if isinstance(padding, list) else [padding])
        pairs = [pad if isinstance(pad, tuple) else (pad, pad) for pad in each]
        trailing = self.pads_of([(0, before + after) for before, after in pairs])
        yield Misreading("windows not moved back by the leading pads", replace(self, pads=trailing))
        if self.ceil_mode:
            steps = zip(pairs, self._each_axis(self.stride or self.kernel_size), strict=True)
            pads = self.pads_of([(before, after + step - 1) for (before, after), step in steps])
            cause = "ceil_mode taken for more padding, even where a window starts past the data"
            yield Misreading(cause, replace(self, pads=pads, ceil_mode=False))

    def _other_pad_orders(self) -> Iterator[Misreading]:
        if self.pads is None:
            yield from self._with("another pad order", padding=self.padding[::-1])
        elif len(self.pads) == 2 * self.spatial_axes:
            for pairs in (_read_by_side(self.pads), _read_by_axis(self.pads)):
                for order in (pairs, pairs[::-1], [(after, before) for before, after in pairs]):
                    yield from self._with("another pad order", pads=self.pads_of(order))
        else:
            yield from self._with("another pad order", pads=self.pads[::-1])


@dataclass(frozen=True)
class MaxPool(Windows, Maximum):
    def pool(self, **options: Any) -> Any:
        return self._call("max_pool{}", self.x, **self._window(), **options)

    def backward(self, grad_output: Array) -> Array:
        arguments = grad_output, self.indices(), self.x.shape
        gradient: Array = self._call("max_pool{}_backward", *arguments, **self._window())
        return gradient

    def _steps(self) -> list[int]:
        return self.dilation

    def _floors(self) -> Iterator[tuple[str, Array]]:
        yield "zero as the padding's value", np.where(self._touch_padding(), 0, -np.inf)
        yield from super()._floors()


@dataclass(frozen=True)
class SpecifiedMaxPool3d(MaxPool):
    """The forward pass that the MaxPool3DGrad specification has in mind."""

    @staticmethod
    def pads_of(pairs: Pairs) -> list[int]:
        return _flatten(pairs)

    def backward(self, grad_output: Array) -> Array:
        if self.pads is None:
            return poolkit.max_pool3d_grad(self.x, grad_output, **self._window())
        # Only the specification's own entry point takes a gradient sized by the front pads alone.
        if self.ceil_mode or set(self.dilation) != {1}:
            raise ValueError("--pads is given, so --ceil-mode and --dilation must be left out")
        ksize, strides = (
            [1, 1, *(sizes * 3 if len(sizes) == 1 else sizes)]
            for sizes in (self.kernel_size, self.stride or self.kernel_size)
        )
        return poolkit.cann.max_pool3d_grad(
            self.x, grad_output, grad_output, ksize, strides, "CALCULATED", self.pads
        )

    def fitted_to(self, grad_output: Array) -> Operator:
        if self.pads is None:
            return self._as_maximum()
        front, back = self.pads[::2], self.pads[1::2]
        as_forward = self._on_plane(0.0).compute().shape[-3:] == grad_output.shape[-3:]
        return replace(self._as_maximum(), pads=front + (back if as_forward else front))

    def _padding(self) -> Any:
        if self.pads is not None and len(self.pads) != 6:
            raise ValueError(f"pads is {self.pads}, but must have 6 entries")
        return one_or_each(self.padding) if self.pads is None else _read_by_axis(self.pads)


@dataclass(frozen=True)
class AvgPool(Windows, Average):
    count_include_pad: bool = True
    divisor_override: int | None = None

    def compute(self) -> Array:
        means: Array = self._call("avg_pool{}", self.x, **self._window())
        return means

    def backward(self, grad_output: Array) -> Array:
        arguments = grad_output, self.x.shape
        gradient: Array = self._call("avg_pool{}_backward", *arguments, **self._window())
        return gradient

    def misreadings(self) -> Iterator[Misreading]:
        counted = self.count_include_pad
        cause = f"padding {'left out of' if counted else 'counted in'} the divisor"
        yield from self._with(cause, count_include_pad=not counted)
        if self.divisor_override is not None:
            yield Misreading("the given divisor ignored", replace(self, divisor_override=None))
        yield from self._with("the whole kernel as every divisor", divisor_override=self._taps())
        yield from self._with("no division", divisor_override=1)
        yield from super().misreadings()

    def terms(self) -> Terms:
        return Terms(np.array(self._taps()), self._magnitude())

    def _window(self) -> dict[str, Any]:
        divisor = {name: getattr(self, name) for name in ("count_include_pad", "divisor_override")}
        return super()._window() | divisor
