"""Times single calls of poolkit.torch: the pyramid module, and the fixed cost of a call."""

import argparse
import functools
from typing import Any

import torch
import torch.nn.functional as F
from torchvision import ops

import poolkit.torch as pt
from bench import timing, torch_report, workloads
from bench.torch_report import Row


def pyramid_row(workload: workloads.RegionWorkload, layout: str, rounds: int) -> Row:
    """Both MultiScaleRoIAlign modules, from the dict of maps to the pooled regions."""
    memory_format = torch.contiguous_format if layout == "planar" else torch.channels_last
    maps = {
        str(level): torch.from_numpy(workloads.normal(shape, level)).to(memory_format=memory_format)
        for level, shape in enumerate(workload.level_shapes)
    }
    rows = torch.from_numpy(workloads.random_boxes(workload))
    boxes = [rows[rows[:, 0] == image, 1:] for image in range(workload.x[0])]
    calls = {
        name: functools.partial(
            library.MultiScaleRoIAlign(list(maps), workload.output_size, workload.sampling_ratio),
            maps,
            boxes,
            [workload.image_size] * len(boxes),
        )
        for name, library in (("torchvision", ops), ("poolkit", pt))
    }
    torch.testing.assert_close(calls["poolkit"](), calls["torchvision"](), rtol=0, atol=0)
    theirs, ours = (t.seconds for t in timing.interleave(calls, rounds=rounds).values())
    return {
        "Workload": workload.name,
        "Layout": layout,
        "torchvision, ms": 1e3 * theirs,
        "poolkit, ms": 1e3 * ours,
        "Speed-up": theirs / ours,
    }


def overhead_rows(rounds: int) -> list[Row]:
    """Whole calls on a few elements, whose arithmetic takes no time that shows."""
    x, boxes = torch.randn(1, 2, 2, 2), torch.tensor([[0.0, 0, 0, 1, 1]])
    last, volume = x.to(memory_format=torch.channels_last), torch.randn(1, 2, 2, 2, 2)
    problems: dict[str, Any] = {
        "max_pool2d": (F.max_pool2d, pt.max_pool2d, (x, 2)),
        "max_pool2d, channels-last, pairs": (F.max_pool2d, pt.max_pool2d, (last, (2, 2), (2, 2))),
        "max_pool3d": (F.max_pool3d, pt.max_pool3d, (volume, 2)),
        "roi_align": (ops.roi_align, pt.roi_align, (x, boxes, 1)),
        "roi_pool": (ops.roi_pool, pt.roi_pool, (x, boxes, 1)),
    }
    rows: list[Row] = []
    for name, (original, ours, arguments) in problems.items():
        sides = {"Original": original, "poolkit.torch": ours, "accelerate()": original}
        calls = {side: functools.partial(function, *arguments) for side, function in sides.items()}
        torch.testing.assert_close(ours(*arguments), original(*arguments), rtol=0, atol=0)
        with pt.accelerate(False):
            timings = timing.interleave(
                calls, rounds=rounds, before_turn=lambda side: pt.accelerate(side == "accelerate()")
            )
        rows.append({"Call": name, **{f"{s}, µs": 1e6 * t.seconds for s, t in timings.items()}})
    return rows


def main() -> None:
    """Run the benchmark."""
    options = torch_report.start(argparse.ArgumentParser(description=__doc__))
    with torch.no_grad():
        overhead = overhead_rows(options.rounds)
        pyramid = [
            pyramid_row(workload, layout, options.rounds)
            for workload in workloads.load().multilevel_roi_align
            for layout in ("planar", "channels-last")
        ]
    tables = {"MultiScaleRoIAlign": pyramid, "An inference call on a tiny tensor": overhead}
    torch_report.write(options.out / "torch_calls", tables)


if __name__ == "__main__":
    main()
