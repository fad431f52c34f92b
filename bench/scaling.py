"""How poolkit's time follows the size of a problem, from the smallest call to the largest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench import native, timing
from bench.case import Workload
from bench.entries import OPERATORS
from bench.entries.regions import Regions
from bench.entries.roi_align3d import Volumes
from bench.entries.roi_align_rotated import RotatedRegions
from bench.entries.windows import Windows
from bench.measure import Variant
from bench.results import Growth
from bench.storage import Shape, Storage

# The smaller inputs are already beyond a 32 MiB cache. Max pooling is bound by memory, so its
# input is large enough that no part of it stays there.
_REGIONS = Regions("regions", (1, 256, 200, 200), 800, (16, 112), (7, 7), 0.25, 2)
_ROTATED = RotatedRegions("rotated", (1, 256, 200, 200), 800, (16, 112), (7, 7), 0.25, 2)
_VOLUMES = Volumes("volumes", (1, 64, 56, 56, 56), 200, (8, 48), (7, 7, 7), 0.25, 2)
_WINDOWS = Windows("windows", (1, 128, 400, 400), (3, 3), (2, 2), (1, 1))


def _squares(x: Shape, sides: Shape = (5, 13)) -> tuple[Windows, Windows]:
    small, large = (Windows("square", x, (k, k), (1, 1), (k // 2, k // 2)) for k in sides)
    return small, large


_PAIRS: list[tuple[str, str, Workload, Workload]] = [
    ("roi_align", "10x the boxes", _REGIONS, replace(_REGIONS, boxes=8000)),
    ("roi_align_rotated", "10x the boxes", _ROTATED, replace(_ROTATED, boxes=8000)),
    ("roi_align3d", "10x the boxes", _VOLUMES, replace(_VOLUMES, boxes=2000)),
    ("roi_pool", "10x the boxes", _REGIONS, replace(_REGIONS, boxes=8000)),
    ("roi_align", "10x the map area", _REGIONS, replace(_REGIONS, x=(1, 256, 500, 800))),
    ("max_pool", "10x the batch", _WINDOWS, _WINDOWS.batched(10)),
    ("max_pool", "10x the map area", _WINDOWS, replace(_WINDOWS, x=(1, 128, 1000, 1600))),
    ("max_pool", "13x13 against 5x5 on [1, 512, 19, 19]", *_squares((1, 512, 19, 19))),
    ("max_pool", "13x13 against 5x5 on [1, 64, 128, 128]", *_squares((1, 64, 128, 128))),
    ("avg_pool", "31x31 against 17x17 on [8, 1, 352, 352]", *_squares((8, 1, 352, 352), (17, 31))),
    (
        "avg_pool",
        "31x31 against 17x17 on [1, 64, 128, 128]",
        *_squares((1, 64, 128, 128), (17, 31)),
    ),
]
_TINY = ("roi_align", "roi_pool", "max_pool2d", "max_pool3d_grad")


def growth(variant: Variant, layout: str, threads: int) -> Iterator[Growth]:
    """Time each pair of a smaller and a larger float32 problem."""
    storage = Storage(layout=layout, offset=variant.offset)
    for operator, change, *pair in _PAIRS:
        entry = OPERATORS[operator]
        calls = {one: variant.plan(entry(one, storage), threads).run for one in pair}
        for call in calls.values():
            call()
        small, large = timing.interleave(calls, budget_seconds=0.5).values()
        yield Growth(f"{entry.title}, {change}", layout, large.seconds / small.seconds)


def tiny_call_seconds() -> dict[str, float]:
    """Time the functions of native/tiny.cc."""
    repeats = 200
    calls = {name: partial(native.loaded["tiny"][f"tiny_{name}"], repeats) for name in _TINY}
    return {name: time.seconds / repeats for name, time in timing.interleave(calls).items()}
