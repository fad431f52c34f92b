"""Steps each size and attribute over its range, and reports jumps in the cost of an element."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import poolkit
from bench import report, timing
from bench.case import Case, Runner, Workload
from bench.entries import OPERATORS
from bench.entries.adaptive_pool import Bins
from bench.entries.max_unpool import Unpooling
from bench.entries.regions import Regions
from bench.entries.roi_align3d import Volumes
from bench.entries.roi_align_rotated import RotatedRegions
from bench.entries.windows import Windows
from bench.options import LAYOUTS, TYPES
from bench.storage import Shape, Storage

_JUMP = 3
#: A call this long ends its series. An average grows with the sides of its window.
_TOO_SLOW_SECONDS = 0.5
_AREA = 1 << 16


def _windows(x: Shape, kernel: int, stride: int = 1, dilation: int = 1, pad: int = -1) -> Windows:
    """Make square windows, which by default are padded to keep the size of the input."""
    pad = (kernel - 1) * dilation // 2 if pad < 0 else pad
    axes = len(x) - 2
    return Windows("", x, (kernel,) * axes, (stride,) * axes, (pad,) * axes, (dilation,) * axes)


def _regions(
    kind: type[Regions],
    ratio: int,
    x: Shape,
    count: int = 100,
    least: int = 16,
    most: int = 48,
    bins: int = 7,
) -> Regions:
    return kind("", x, count, (least, most), (bins,) * (len(x) - 2), 1.0, ratio)


#: By name: the last value of a size or attribute that starts at 1, and the workload for a value.
Series = dict[str, tuple[int, Callable[[int], Workload]]]


def _window_series(kernel: int, stride: int) -> Series:
    shapes: dict[str, tuple[int, Callable[[int], Shape]]] = {
        "channels": (4096, lambda n: (1, n, 4096 // n + 8, 64)),
        "batch": (4096, lambda n: (n, 4, 4096 // n + 8, 16)),
        "width": (_AREA // 4, lambda n: (1, 16, _AREA // (n + 1), n + 1)),
        "side": (1024, lambda n: (1, 16, n + 31, n + 31)),
        "depth": (1024, lambda n: (1, 16, n + 1, 1024 // n + 1, 32)),
    }

    def series(last: int, shape: Callable[[int], Shape]) -> tuple[int, Callable[[int], Workload]]:
        return last, lambda n: _windows(shape(n), kernel, stride)

    return {f"{name}, kernel {kernel}": series(*steps) for name, steps in shapes.items()}


def _map_series(regions: Callable[..., Regions]) -> Series:
    return {
        "channels": (512, lambda n: regions((1, n, 64, 64))),
        "side": (1024, lambda n: regions((1, 32, n + 63, n + 63))),
        "side of one channel": (8192, lambda n: regions((1, 1, n + 63, n + 63))),
        "width": (_AREA, lambda n: regions((1, 16, 4 * _AREA // n, n))),
        "boxes": (8192, lambda n: regions((1, 32, 128, 128), n)),
        "box size": (768, lambda n: regions((1, 32, 768, 768), 30, n, n)),
        "box size of one channel": (3000, lambda n: regions((1, 1, 3000, 3000), 9, n, n)),
        "largest box": (752, lambda n: regions((1, 32, 768, 768), 200, 16, 16 + n)),
        "bins": (1024, lambda n: regions((1, 8, 256, 256), 2, 100, 200, n)),
    }


def _volume_series(regions: Callable[..., Regions]) -> Series:
    return {
        "channels": (512, lambda n: regions((1, n, 24, 24, 24), 30, 4, 16)),
        "side": (128, lambda n: regions((1, 16, n + 15, n + 15, n + 15), 30, 4, 16)),
        "depth": (4096, lambda n: regions((1, 16, n, 16, 16), 30, 4, 16)),
        "boxes": (2048, lambda n: regions((1, 16, 32, 32, 32), n, 4, 16)),
        "box size": (96, lambda n: regions((1, 16, 96, 96, 96), 9, n, n)),
        "box size of one channel": (256, lambda n: regions((1, 1, 256, 256, 256), 4, n, n)),
        "bins": (96, lambda n: regions((1, 8, 48, 48, 48), 2, 20, 40, n)),
    }


def _region_series(kind: type[Regions], series: Callable[..., Series], x: Shape) -> Series:
    """The series with an adaptive and a fixed sampling ratio, and the ratio's own on a map `x`."""
    named = {
        f"{name}, ratio {ratio}": steps
        for ratio in (0, 2)
        for name, steps in series(partial(_regions, kind, ratio)).items()
    }
    return named | {"sampling ratio": (256, lambda n: _regions(kind, n, x, count=2))}


SERIES: dict[type[Workload], Series] = {
    Windows: {
        "kernel on a line": (1 << 22, lambda n: _windows((1, 1, 1 << 20), n)),
        "kernel on lines": (1 << 18, lambda n: _windows((1, 16, 1 << 16), n)),
        "kernel on a plane": (46340, lambda n: _windows((1, 1, 1024, 1024), n)),
        "kernel on planes": (46340, lambda n: _windows((1, 16, 256, 256), n)),
        "kernel on volumes": (1290, lambda n: _windows((1, 8, 48, 48, 48), n)),
        "unpadded kernel": (1024, lambda n: _windows((1, 1, 1024, 1024), n, pad=0)),
        "kernel and stride": (256, lambda n: _windows((1, 16, 256, 256), n, n, pad=0)),
        "stride, kernel 3": (256, lambda n: _windows((1, 16, 256, 256), 3, n)),
        "stride, kernel 101": (256, lambda n: _windows((1, 16, 256, 256), 101, n)),
        "dilation, kernel 3": (1 << 24, lambda n: _windows((1, 16, 256, 256), 3, dilation=n)),
        "dilation, kernel 9": (1 << 22, lambda n: _windows((1, 16, 256, 256), 9, dilation=n)),
        "padding": (256, lambda n: _windows((1, 16, 64, 64), 3, pad=n)),
        **_window_series(2, 2),
        **_window_series(3, 1),
    },
    Regions: _region_series(Regions, _map_series, (1, 16, 64, 64)),
    RotatedRegions: _region_series(RotatedRegions, _map_series, (1, 16, 64, 64)),
    Volumes: _region_series(Volumes, _volume_series, (1, 16, 32, 32, 32)),
    Bins: {
        "bins": (512, lambda n: Bins("", (1, 16, 256, 256), (n, n))),
        "bins on lines": (1 << 17, lambda n: Bins("", (1, 16, 1 << 16), (n,))),
        "bins on volumes": (64, lambda n: Bins("", (1, 8, 48, 48, 48), (n, n, n))),
        "side, 1 bin": (1024, lambda n: Bins("", (1, _AREA * 16 // n**2, n, n), (1, 1))),
        "side, 7 bins": (1024, lambda n: Bins("", (1, _AREA // n**2 + 16, n, n), (7, 7))),
        "channels, 1 bin": (4096, lambda n: Bins("", (1, n, 4096 // n + 8, 64), (1, 1))),
        "channels, 7 bins": (4096, lambda n: Bins("", (1, n, 4096 // n + 8, 64), (7, 7))),
    },
    Unpooling: {
        "kernel": (256, lambda n: Unpooling("", (1, 16, 256 // n, 256 // n), (n, n))),
        "channels": (4096, lambda n: Unpooling("", (1, n, 4096 // n, 32), (2, 2))),
        "side": (512, lambda n: Unpooling("", (1, 4 * _AREA // n**2, n, n), (2, 2))),
    },
}


@dataclass
class _Step:
    value: int
    runner: Runner
    elements: int = 0
    seconds: float = 0

    @property
    def nanoseconds(self) -> float:
        return self.seconds / self.elements * 1e9


def _ladder(last: int) -> list[int]:
    """Go up by the square root of two, so that no area more than doubles."""
    return sorted({min(round(2 ** (i / 2)), last) for i in range(2 * last.bit_length() + 1)})


def _time(*steps: _Step, rounds: int) -> None:
    # The least, since a neighbour's noise must not pass for a jump.
    runs = {i: step.runner.run for i, step in enumerate(steps)}
    for i, times in timing.interleave(runs, rounds=rounds, turn_seconds=0.002).items():
        steps[i].seconds = min(times.samples)


def _steps(
    entry: type[Case[Any]], storage: Storage, last: int, workload: Callable[[int], Workload]
) -> Iterator[_Step]:
    for value in _ladder(last):
        case = entry(workload(value), storage)
        step = _Step(value, case.ours())
        step.elements = case.bytes_to_read() // case.x.itemsize + step.runner.run()[0].size
        _time(step, rounds=1)
        yield step
        if step.seconds > _TOO_SLOW_SECONDS:
            return


def _jumps(steps: Iterator[_Step]) -> Iterator[report.Line]:
    def ratio() -> float:
        return max(a.nanoseconds / b.nanoseconds, b.nanoseconds / a.nanoseconds)

    for a, b in pairwise(steps):
        if ratio() > _JUMP:
            _time(a, b, rounds=5)
        if ratio() > _JUMP:
            yield {
                "Step": f"{a.value} to {b.value}",
                "Kernels": f"{a.runner.configuration} to {b.runner.configuration}",
                "Before, ns": a.nanoseconds,
                "After, ns": b.nanoseconds,
                "Jump": report.Ratio(ratio()),
            }


def add_arguments(parser: ArgumentParser) -> None:
    """Add the flags."""
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="only these of operator/series/type/layout")
    add("--types", nargs="+", choices=TYPES, default=TYPES[:1], help="default: float32")
    add("--threads", type=int, default=1, help="default: %(default)s")
    add("--out", type=Path, default="build/results", help="where to write (default: %(default)s)")


def run(arguments: Namespace) -> None:
    """Time every series, and publish its jumps."""
    poolkit.set_num_threads(arguments.threads)
    timing.keep_freed_memory()
    jumps, count = [], 0
    for (operator, entry), type, layout in product(OPERATORS.items(), arguments.types, LAYOUTS):
        for title, (last, workload) in SERIES[entry.workload_type].items():
            name = f"{operator}/{title}/{type}/{layout}"
            if entry.sweeps(workload(1)) and re.search(arguments.only, name):
                count += 1
                for line in _jumps(_steps(entry, Storage(type, layout), last, workload)):
                    report.progress(name, line)
                    jumps.append({"Name": name, **line})
    if count == 0:
        raise SystemExit("No series matches the filter.")
    setting = {"SIMD": poolkit.simd_target(), "Series": count, f"Jumps above {_JUMP}x": len(jumps)}
    report.publish(arguments.out / "sweep", "Jumps in cost per element", setting, {"Jumps": jumps})
