"""The cases of each operator. Sizes are given for three axes, and the last ones are used."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from poolkit.cli._operators import Entry
from poolkit.cli._problems import adaptive, boxes, unpool, windows
from poolkit.cli._problems.reductions import Maximum

Fill: TypeAlias = Literal["plain", "negative", "ties", "near_ties", "nan", "infinite"]
BoxKind: TypeAlias = Literal["inside", "edges", "tiny", "large", "inverted", "halves", "crowd"]


class Case(NamedTuple):
    name: str
    aim: str
    options: dict[str, Any]
    #: N, C, D, H, W.
    shape: tuple[int, ...] = (2, 5, 7, 11, 14)
    fill: Fill = "plain"
    boxes: BoxKind = "inside"


# 75 and 139 leave a tail after vectors of any width.
_MANY_CHANNELS = (2, 75, 4, 7, 9)
_LONG_ROWS = (1, 3, 3, 7, 139)


def _big_plane(axes: int, options_for: Callable[[int], dict[str, Any]]) -> Case:
    """`options_for` takes a quarter of a side, which as a stride keeps the outputs few."""
    side = round(2 ** (17 / axes))
    aim = "indices that do not fit 16 bits"
    return Case("big-plane", aim, options_for(side // 4), (1, 2, side, side, side))


def _of_any_operator(options: dict[str, Any]) -> Iterator[Case]:
    yield Case("channel-tail", "channels past the last whole vector", options, _MANY_CHANNELS)
    yield Case("row-tail", "long rows that end within a vector", options, _LONG_ROWS)
    yield Case("one-channel", "less than a vector, in several images", options, (5, 1, 5, 6, 7))
    yield Case("negative", "a zero that is taken for a cell", options, fill="negative")


def _of_maxima(options: dict[str, Any]) -> Iterator[Case]:
    yield Case("ties", "equal maxima, of which the first wins", options, fill="ties")
    yield Case("near-ties", "maxima that win by their last bit", options, fill="near_ties")
    yield Case(
        "nan", "NaN, which beats every number; of several, the last wins", options, fill="nan"
    )
    yield Case("infinite", "maxima of -inf and of inf", options, fill="infinite")


def _windows(entry: Entry, axes: int) -> Iterator[Case]:
    assert issubclass(entry.problem, windows.Windows)
    pads_of, averages = entry.problem.pads_of, entry.problem is windows.AvgPool
    specified_3d = entry.problem is windows.SpecifiedMaxPool3d

    def window(kernel: Any, stride: Any, pads: Any = 0, **more: Any) -> dict[str, Any]:
        pairs = np.broadcast_to(pads, (3, 2))[-axes:].tolist()
        options: dict[str, Any] = {
            "kernel_size": _each(kernel, axes),
            "stride": _each(stride, axes),
        }
        options |= {"pads": pads_of(pairs)} if "padding" not in more else {}
        options |= {} if specified_3d else {"dilation": [1] * axes, "ceil_mode": False}
        return options | ({"count_include_pad": True} if averages else {}) | more

    usual, oblong = window(3, 2, 1), ([2, 3, 4], [1, 2, 3])
    yield Case("halving", "the simplest windows", window(2, 2), (1, 8, 4, 8, 8))
    yield from _of_any_operator(usual)
    yield Case("overlap", "cells that many windows share", window(3, 1, 1))
    yield Case("oblong", "another kernel and stride on each axis", window(*oblong))
    yield Case("gaps", "cells that no window covers", window(2, 3))
    yield Case("uneven-pads", "the order of pads", window(*oblong, [(1, 0), (0, 2), (2, 1)]))
    yield Case("global", "one window of a whole plane", window([3, 17, 19], 1), (2, 5, 3, 17, 19))
    if specified_3d:
        yield Case("same", "SAME puts an odd pad last", window([2, 4, 3], 2, padding="same"))
        yield Case("valid", "VALID drops a partial window", window(3, 2, padding="valid"))
    else:
        yield Case("ceil-mode", "a last, partial window", window(3, 2, 1, ceil_mode=True))
        options = window(2, 2, 1, ceil_mode=True)
        yield Case("ceil-drop", "a window that would start past the data", options, (2, 5, 5, 7, 9))
    if averages:
        yield Case("real-cells", "a divisor without padding", usual | {"count_include_pad": False})
        yield Case("divisor", "a given divisor", usual | {"divisor_override": 5})
        options = window(3, 2, 1, ceil_mode=True, count_include_pad=False)
        yield Case("ceil-real-cells", "a partial window's divisor without padding", options)
    elif entry.result != "values" and not specified_3d:  # aclnnMaxPool has no dilation.
        yield Case(
            "dilated", "gaps within a window", window(3, 2, 1, dilation=_each([1, 3, 2], axes))
        )
    yield from [] if averages else _of_maxima(usual)
    if not averages and entry.result != "values":
        yield _big_plane(axes, lambda quarter: window(3, quarter))


def _adaptive(entry: Entry, axes: int) -> Iterator[Case]:
    def size(sizes: Any) -> dict[str, Any]:
        return {"output_size": _each(sizes, axes)}

    usual = size([3, 4, 5])
    yield Case("dividing", "bins of one size", size([2, 4, 3]), (1, 8, 4, 8, 12))
    yield Case("overlap", "bins of several sizes that share cells", usual)
    yield from _of_any_operator(usual)
    yield Case("global", "one bin of a whole plane", size(1), (2, 5, 3, 17, 19))
    yield Case("growing", "more bins than cells", size([4, 7, 11]), (2, 5, 3, 4, 5))
    if issubclass(entry.problem, Maximum):
        yield from _of_maxima(usual)
        yield from [] if entry.result == "values" else [_big_plane(axes, lambda _: usual)]


def _unpooling(axes: int) -> Iterator[Case]:
    """The shape is that of the result. x and the indices come from pooling such an array."""

    def window(kernel: Any, stride: Any, padding: int = 0) -> dict[str, Any]:
        sizes = {"kernel_size": kernel, "stride": stride, "padding": padding}
        return {name: _each(size, axes) for name, size in sizes.items()}

    yield Case("doubling", "the simplest windows", window(2, 2), (1, 8, 4, 8, 8))
    yield from _of_any_operator(window(2, 2))
    yield Case("oblong", "another kernel on each axis", window([2, 3, 4], [2, 3, 4]))
    yield Case("equal-indices", "the last of equal indices wins", window(3, 1, 1))
    yield Case("nan", "NaN, which is copied like any value", window(2, 2), fill="nan")
    yield _big_plane(axes, lambda quarter: window(3, quarter))


def _boxes(entry: Entry, axes: int) -> Iterator[Case]:
    sampled, rotated = (
        issubclass(entry.problem, k) for k in (boxes.Sampled, boxes.RoiAlignRotated)
    )
    scales = 1 if sampled and axes == 2 else axes

    def bins(size: Any = 4, scale: Any = 0.5, **more: Any) -> dict[str, Any]:
        options: dict[str, Any] = {
            "output_size": _each(size, axes),
            "spatial_scale": _each(scale, scales),
        }
        options |= {"sampling_ratio": 2, "aligned": True} if sampled else {}
        return options | ({"radians": False, "clockwise": False} if rotated else {}) | more

    usual = bins()
    yield Case("inside", "boxes within the map, on several images", usual)
    yield from _of_any_operator(usual)
    yield Case("oblong", "other bins on each axis", bins([1, 2, 4], [1, 0.5, 0.25]))
    yield Case("seven-bins", "edges that fall between cells", bins(7), (2, 5, 9, 20, 27))
    yield Case("edges", "boxes partly and wholly off the map", usual, boxes="edges")
    yield Case("tiny", "boxes of less than a cell", usual, boxes="tiny")
    yield Case("crowd", "many boxes over the same cells", bins(2), (2, 3, 5, 6, 7), boxes="crowd")
    adaptive_grid = bins(2, sampling_ratio=0) if sampled else bins(2)
    yield Case("large", "many cells in a bin", adaptive_grid, (1, 3, 8, 28, 30), boxes="large")
    if not rotated:
        options = bins(aligned=False) if sampled else usual
        yield Case("inverted", "corners in the wrong order", options, boxes="inverted")
    if sampled:
        yield Case("one-sample", "a bin's centre alone", bins(sampling_ratio=1))
        yield Case("odd-grid", "three samples an axis", bins(sampling_ratio=3))
        unaligned = bins(aligned=False, sampling_ratio=0)
        yield Case("unaligned", "no half-pixel shift, and an adaptive grid", unaligned)
        yield Case("unaligned-tiny", "sizes raised to one cell", unaligned, boxes="tiny")
        yield Case("unaligned-edges", "the map's edge without the shift", unaligned, boxes="edges")
    else:
        yield Case("half-cells", "halves round away from zero", usual, boxes="halves")
        yield from _of_maxima(usual)
        if entry.result != "values":
            yield _big_plane(axes, lambda _: usual)._replace(boxes="large")
    if rotated:
        yield Case("radians", "the angle's other unit", bins(radians=True))
        yield Case("clockwise", "the angle's other sign", bins(clockwise=True))


def _each(sizes: Any, axes: int) -> list[Any]:
    return (sizes if isinstance(sizes, list) else [sizes] * 3)[-axes:]


def cases_of(entry: Entry, axes: int) -> Iterator[Case]:
    if issubclass(entry.problem, boxes.Boxes):
        return _boxes(entry, axes)
    if issubclass(entry.problem, adaptive.Adaptive):
        return _adaptive(entry, axes)
    return _unpooling(axes) if entry.problem is unpool.MaxUnpool else _windows(entry, axes)
