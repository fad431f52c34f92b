"""Operators that pool boxes."""

import abc
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

import poolkit
from poolkit.cli._files import Array
from poolkit.cli._problems import sampling
from poolkit.cli._problems.base import (
    Confusion,
    Links,
    Misreading,
    Operator,
    Region,
    Terms,
    one_or_each,
)
from poolkit.cli._problems.reductions import Maximum

_ALL_IN_HALVES = "coordinates and sums in half precision ({}), as in torchvision's kernel"


@dataclass(frozen=True)
class Boxes(Operator):
    UNITS = "bins"
    COLUMNS: ClassVar[tuple[str, ...]] = ("batch", "x1", "y1", "x2", "y2")
    #: Orders of the coordinates that other libraries use.
    OTHER_ORDERS: ClassVar[tuple[str, ...]] = ("y1, x1, y2, x2", "x1, x2, y1, y2")

    boxes: Array
    output_size: list[int]
    spatial_scale: list[float]

    @property
    def axis_names(self) -> tuple[str, str]:
        return "box", "bin"

    def misreadings(self) -> Iterator[Misreading]:
        scales = self.spatial_scale
        yield from self._with("the scales in reverse order", spatial_scale=scales[::-1])
        for scale in scales if len(set(scales)) > 1 else ():
            yield from self._with("one scale for every axis", spatial_scale=[scale])
        yield from self._with("no scaling of the boxes", spatial_scale=[1.0] * len(scales))
        yield from self._with("the reciprocal scale", spatial_scale=[1 / scale for scale in scales])
        yield from self._with("the output sizes reversed", output_size=self.output_size[::-1])
        yield from super().misreadings()
        swapped = self.x.reshape(*self.x.shape[:2], *self.sides[::-1])
        if self.sides != self.sides[::-1]:
            yield Misreading("the sides of the map reversed", replace(self, x=swapped))
        for cause, rows in self._other_boxes(self.boxes[:, 1:].astype(np.float64)):
            yield Misreading(cause, replace(self, boxes=np.c_[self._images(), rows]))

    def regions(self) -> Iterator[Region]:
        images, sizes = self._images(), self._sizes()
        named = {f"boxes of image {image}": images == image for image in np.unique(images)}
        named["boxes of images after the first"] = images > 0
        named["inverted boxes"] = (sizes < 0).any(axis=1)
        named["boxes less than a cell across"] = (sizes < 1).any(axis=1)
        named["boxes with more cells than bins"] = (sizes > self.output_size).any(axis=1)
        named["boxes with fewer cells than bins"] = (sizes < self.output_size).any(axis=1)
        yield from (Region(name, self._by_box(mask)) for name, mask in named.items())
        yield from super().regions()

    def _other_boxes(self, rows: Array) -> Iterator[tuple[str, Array]]:
        """`rows` lack the batch index."""
        for order in self.OTHER_ORDERS:
            columns = [order.split(", ").index(name) for name in self.COLUMNS[1:]]
            yield f"boxes read as {order}", rows[:, columns]
        yield "boxes rounded to float16", rows.astype(np.float16)
        yield "boxes truncated to integers", np.trunc(rows)
        if "x2" in self.COLUMNS:
            first, second = np.hsplit(rows, 2)
            ends = np.divide(self.sides, self.spatial_scale)[::-1]
            yield "a box's second corner read as its size", np.c_[first, first + second]
            yield "1 added to a box's second corner", np.c_[first, second + 1]
            yield "a cell added to a box's size", np.c_[first, second + ends / self.sides[::-1]]
            yield "boxes clipped to the image", rows.clip(0, np.tile(ends, 2))
            yield "boxes clipped to the image's last pixel", rows.clip(0, np.tile(ends - 1, 2))

    def _on_first_image(self) -> Operator:
        return replace(self, boxes=np.c_[np.zeros_like(self.boxes[:, 0]), self.boxes[:, 1:]])

    def _by_box(self, values: Array) -> Array:
        return values.reshape(-1, 1, *[1] * self.spatial_axes)

    def _images(self) -> Array:
        return self.boxes[:, 0].astype(np.int64)

    def _corners(self) -> Array:
        """[box, first or second, x then y], in cells."""
        corners = self.boxes[:, 1:].astype(np.float32).reshape(-1, 2, self.spatial_axes)
        return corners * np.array(self.spatial_scale[::-1], np.float32)

    def _sizes(self) -> Array:
        """[box, axis], in cells."""
        return np.diff(self._corners(), axis=1)[:, 0, ::-1]

    def _source_planes(self) -> Array:
        channels = self.x.shape[1]
        return np.ravel(self._images()[:, None] * channels + np.arange(channels))


@dataclass(frozen=True)
class RoiPool(Boxes, Maximum):
    def pool(self, **options: Any) -> Any:
        size, scale = one_or_each(self.output_size), one_or_each(self.spatial_scale)
        return poolkit.roi_pool(self.x, self.boxes, size, scale, **options)

    def backward(self, grad_output: Array) -> Array:
        arguments = self.boxes, self.indices(), self.x.shape, one_or_each(self.spatial_scale)
        return poolkit.roi_pool_backward(grad_output, *arguments)

    def misreadings(self) -> Iterator[Misreading]:
        yield from super().misreadings()
        corners = self._corners()
        rounded = np.trunc(corners + np.copysign(0.5, corners))
        for cause, cells in {
            "corners truncated, not rounded": np.trunc(corners),
            "corners rounded down": np.floor(corners),
            "halves of corners rounded to even": np.rint(corners),
            "negative halves of corners rounded up": np.floor(corners + 0.5),
            "no + 1 in a box's size": rounded - [[0], [1]],
        }.items():
            boxes = np.c_[self._images(), cells.reshape(-1, 4)]
            yield Misreading(cause, replace(self, boxes=boxes, spatial_scale=[1.0]))


@dataclass(frozen=True)
class Sampled(Boxes):
    """ROIAlign of any kind."""

    sampling_ratio: int
    aligned: bool

    @abc.abstractmethod
    def _function(self) -> tuple[str, dict[str, Any]]:
        """The library's name for it, and the options of this kind alone."""

    def compute(self) -> Array:
        name, options = self._function()
        arguments = self.x, self.boxes, one_or_each(self.output_size), *self._sampling()
        pooled: Array = self._call(name, *arguments, **options)
        return pooled

    def backward(self, grad_output: Array) -> Array:
        name, options = self._function()
        arguments = grad_output, self.boxes, self.x.shape, *self._sampling()
        gradient: Array = self._call(f"{name}_backward", *arguments, **options)
        return gradient

    def misreadings(self) -> Iterator[Misreading]:
        ratios = [ratio for ratio in (0, 1, 2, 3, 4) if ratio != max(self.sampling_ratio, 0)]
        shift = "no half-pixel shift" if self.aligned else "a half-pixel shift"
        yield from self._with(shift, aligned=not self.aligned)
        for ratio in ratios:
            yield from self._with("another sampling ratio", sampling_ratio=ratio)
        yield from super().misreadings()
        for ratio in ratios:
            cause = f"{shift} and another sampling ratio"
            yield from self._with(cause, aligned=not self.aligned, sampling_ratio=ratio)

    def terms(self) -> Terms | None:
        grids = np.ceil(self._sizes() / np.array(self.output_size, np.float32)).clip(1)
        if self.sampling_ratio > 0:
            grids[:] = self.sampling_ratio
        return Terms(self._by_box((2 * grids).prod(axis=1)), self._magnitude())

    def regions(self) -> Iterator[Region]:
        inner = np.zeros(self.sides)
        inner[(slice(1, -1),) * self.spatial_axes] = 1
        for name, plane in (("with samples off the map", np.ones(1)), ("at the map's edge", inner)):
            yield Region(f"bins {name}", self._on_plane(plane).compute() < 1 - 1e-9)
        yield from super().regions()

    def _sampling(self) -> tuple[Any, int, bool]:
        return one_or_each(self.spatial_scale), self.sampling_ratio, self.aligned


@dataclass(frozen=True)
class RoiAlign(Sampled):
    mode: str

    def backward(self, grad_output: Array) -> Array:
        if self.mode != "avg":
            raise ValueError(f"mode is {self.mode!r}, but only 'avg' has a gradient")
        return super().backward(grad_output)

    def misreadings(self) -> Iterator[Misreading]:
        yield from super().misreadings()
        for mode in ("avg", "max", "max_corner"):
            yield from self._with("another mode", mode=mode)

    def confusions(self) -> Iterator[Confusion]:
        yield from super().confusions()
        if self.x.dtype.itemsize == 2 and self.mode == "avg":
            yield Confusion(_ALL_IN_HALVES.format(self.x.dtype.name), self._in_the_type_of_x)

    def backward_confusions(self, grad_output: Array) -> Iterator[Confusion]:
        def in_its_type() -> Array:
            planes = np.zeros((*self.x.shape[:2], math.prod(self.sides)), grad_output.dtype)
            for bins, (image, one) in zip(grad_output, self._samples(planes.dtype), strict=True):
                sampling.spread(self._planes(bins), one, planes[image])
            return planes.reshape(self.x.shape)

        yield from super().backward_confusions(grad_output)
        if grad_output.dtype.itemsize == 2:
            yield Confusion(_ALL_IN_HALVES.format(grad_output.dtype.name), in_its_type)

    def terms(self) -> Terms | None:
        return super().terms() if self.mode == "avg" else None

    def _function(self) -> tuple[str, dict[str, Any]]:
        return "roi_align", {} if self.mode == "avg" else {"mode": self.mode}

    def _samples(self, dtype: Any) -> Iterator[tuple[int, sampling.Samples]]:
        geometry = self.sides, self._each_axis(self.output_size), *self._sampling()
        for image, box in zip(self._images(), self.boxes[:, 1:].astype(dtype), strict=True):
            yield image, sampling.samples_of(box, *geometry)

    def _in_the_type_of_x(self) -> Array:
        samples = self._samples(self.x.dtype)
        means = np.array([sampling.average(self._planes(self.x[i]), one) for i, one in samples])
        return means.reshape(*means.shape[:2], *self._each_axis(self.output_size))

    def _links(self) -> Iterator[Links]:
        channels = self.x.shape[1]
        for image, (cells, weights) in self._samples(np.float32):
            bins, count, _ = cells.shape
            links = cells.reshape(bins, -1), weights.reshape(bins, -1) / max(count, 1)
            yield from (Links(image * channels + channel, *links) for channel in range(channels))


@dataclass(frozen=True)
class RoiAlign3d(Sampled):
    COLUMNS = ("batch", "x1", "y1", "z1", "x2", "y2", "z2")
    OTHER_ORDERS = (
        "z1, y1, x1, z2, y2, x2",
        "x1, y1, x2, y2, z1, z2",
        "y1, x1, y2, x2, z1, z2",
        "y1, x1, z1, y2, x2, z2",
    )

    def _function(self) -> tuple[str, dict[str, Any]]:
        return "roi_align3d", {}


@dataclass(frozen=True)
class RoiAlignRotated(Sampled):
    COLUMNS = ("batch", "cx", "cy", "w", "h", "angle")
    OTHER_ORDERS = ("cx, cy, h, w, angle", "cy, cx, h, w, angle")

    radians: bool
    clockwise: bool

    def misreadings(self) -> Iterator[Misreading]:
        sign = "the angle's sign reversed"
        unit = f"the angle read in {'degrees' if self.radians else 'radians'}"
        yield from self._with(sign, clockwise=not self.clockwise)
        yield from self._with(unit, radians=not self.radians)
        both = {"clockwise": not self.clockwise, "radians": not self.radians}
        yield from self._with(f"{unit} and its sign reversed", **both)
        yield from super().misreadings()

    def regions(self) -> Iterator[Region]:
        angles = self._by_box(self.boxes[:, 5])
        yield Region("boxes with an angle", angles != 0)
        yield Region("boxes with a negative angle", angles < 0)
        yield from super().regions()

    def _other_boxes(self, rows: Array) -> Iterator[tuple[str, Array]]:
        yield "the angle ignored", rows * [1, 1, 1, 1, 0]
        yield "the angle scaled with the box", rows * [1, 1, 1, 1, *self.spatial_scale]
        yield from super()._other_boxes(rows)

    def _function(self) -> tuple[str, dict[str, Any]]:
        return "roi_align_rotated", {"radians": self.radians, "clockwise": self.clockwise}

    def _sizes(self) -> Array:
        return self.boxes[:, [4, 3]].astype(np.float32) * np.float32(self.spatial_scale[0])
