"""How poolkit's time follows the size of a problem, from the smallest call to the largest."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import timing
from bench.compare.cases import Workload, make_case
from bench.compare.libraries import poolkit
from bench.compare.results import Growth
from bench.workloads import RegionWorkload, WindowWorkload

# The smaller inputs are already beyond a 32 MiB cache. Max pooling is bound by memory, so its
# input is large enough that no part of it stays there.
_REGIONS = RegionWorkload("regions", (1, 256, 200, 200), 800, (16, 112), (7, 7), 0.25, 2)
_WINDOWS = WindowWorkload("windows", (1, 128, 400, 400), (3, 3), (2, 2), (1, 1), (1, 1))


def _square(shape: tuple[int, ...], side: int) -> WindowWorkload:
    return WindowWorkload("square", shape, (side, side), (1, 1), (side // 2, side // 2), (1, 1))


def _pairs() -> Iterator[tuple[str, str, Workload, Workload, float]]:
    for operator, title in (("roi_align", "ROIAlign"), ("roi_pool", "ROIPooling")):
        yield f"{title}, 10x the boxes", operator, _REGIONS, replace(_REGIONS, boxes=8000), 11
    taller = replace(_REGIONS, x=(1, 256, 500, 800))
    yield "ROIAlign, 10x the map area", "roi_align", _REGIONS, taller, 11
    batched = replace(_WINDOWS, x=(10, 128, 400, 400))
    yield "MaxPool, 10x the batch", "max_pool", _WINDOWS, batched, 11
    wider = replace(_WINDOWS, x=(1, 128, 1000, 1600))
    yield "MaxPool, 10x the map area", "max_pool", _WINDOWS, wider, 11
    for shape in (1, 512, 19, 19), (1, 64, 128, 128):
        title = f"MaxPool, 13x13 against 5x5 on {list(shape)}"
        yield title, "max_pool", _square(shape, 5), _square(shape, 13), 2


def growth(layout: str, threads: int) -> Iterator[Growth]:
    """Time each pair of a smaller and a larger float32 problem."""
    for title, operator, small, large, limit in _pairs():
        calls = {
            workload: runner.run
            for workload in (small, large)
            for runner in poolkit.runners(make_case(operator, workload, layout), threads)
        }
        for call in calls.values():
            call()
        times = timing.interleave(calls, budget_seconds=0.5)
        yield Growth(title, layout, times[large].seconds / times[small].seconds, limit)


def tiny_call_seconds(build: Path) -> dict[str, float]:
    """Ask the C++ benchmark, since Python's own overhead would hide the answer."""
    program = build / "bench" / "poolkit_bench"
    command = [str(program), "--benchmark_filter=^tiny/", "--benchmark_format=json"]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return {
        entry["name"].removeprefix("tiny/"): entry["real_time"] * 1e-9
        for entry in json.loads(output)["benchmarks"]
    }
