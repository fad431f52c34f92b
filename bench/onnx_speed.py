"""Times ONNX Runtime with and without the plug-in: single nodes, detectors and classifiers.

Run it from the repository's root: python -m bench.onnx_speed [--json FILE] [--only REGEX]
"""

import argparse
import json
import os
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision

import poolkit
import poolkit.onnx
from bench import onnx_models, timing, workloads
from bench.onnx_models import Feeds

DETECTORS = ["fasterrcnn_resnet50_fpn", "fasterrcnn_mobilenet_v3_large_fpn"]
CLASSIFIERS = ["resnet18", "googlenet", "squeezenet1_1"]
NODES = ["RoiAlign", "MaxRoiPool"]


@dataclass(frozen=True)
class Case:
    """A model to time. It is built only if it is chosen."""

    group: str
    name: str
    build: Callable[[], tuple[bytes, Feeds]]
    max_pool: bool = False


@dataclass(frozen=True)
class Row:
    """The median time of one run of a case."""

    group: str
    name: str
    stock_seconds: float
    poolkit_seconds: float
    speedup: float


def roi_align_node(workload: workloads.RegionWorkload) -> tuple[bytes, Feeds]:
    """Make a RoiAlign node at opset 16, the last that ONNX Runtime 1.24 has a kernel for."""
    boxes = workloads.random_boxes(workload)
    feeds: Feeds = {
        "x": workloads.normal(workload.x),
        "rois": boxes[:, 1:].copy(),
        "batch_indices": boxes[:, 0].astype(np.int64),
    }
    model = onnx_models.one_node(
        "RoiAlign",
        feeds,
        output_height=workload.output_size[0],
        output_width=workload.output_size[1],
        spatial_scale=workload.spatial_scale,
        sampling_ratio=workload.sampling_ratio,
        coordinate_transformation_mode="half_pixel" if workload.aligned else "output_half_pixel",
    )
    return model, feeds


def max_roi_pool_node(workload: workloads.RegionWorkload) -> tuple[bytes, Feeds]:
    """Make a MaxRoiPool node."""
    feeds = {"x": workloads.normal(workload.x), "rois": workloads.random_boxes(workload)}
    model = onnx_models.one_node(
        "MaxRoiPool", feeds, pooled_shape=workload.output_size, spatial_scale=workload.spatial_scale
    )
    return model, feeds


def detector(name: str) -> tuple[bytes, Feeds]:
    """Export a detector with random weights, which pools 1,000 proposals of an 800x1088 image."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name, weights_backbone=None, box_score_thresh=0.01)
    onnx_models.calibrate(network.backbone)
    images = torch.rand(1, 3, 800, 1088)
    return onnx_models.export(network, images), {"images": images.numpy()}


def classifier(name: str) -> tuple[bytes, Feeds]:
    """Export a classifier with random weights, for one 224x224 image."""
    torch.manual_seed(0)
    # GoogLeNet warns unless it is told how to draw its weights.
    extra = {"init_weights": False, "aux_logits": False} if name == "googlenet" else {}
    network = torchvision.models.get_model(name, **extra)
    onnx_models.calibrate(network)
    images = torch.randn(1, 3, 224, 224)
    return onnx_models.export(network, images), {"images": images.numpy()}


def cases() -> Iterator[Case]:
    """List everything that can be timed."""
    file = workloads.load()
    for workload in file.roi_align:
        yield Case("RoiAlign", workload.name, partial(roi_align_node, workload))
    for workload in file.roi_pool:
        yield Case("MaxRoiPool", workload.name, partial(max_roi_pool_node, workload))
    for name in DETECTORS:
        yield Case("whole model", name, partial(detector, name))
    for name in CLASSIFIERS:
        yield Case("max_pool=True", name, partial(classifier, name), max_pool=True)


def session_options(threads: int) -> onnxruntime.SessionOptions:
    """Make options under which one session's threads sleep during the other's turn."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def check(
    case: Case,
    stock: onnxruntime.InferenceSession,
    ours: onnxruntime.InferenceSession,
    feeds: Feeds,
) -> None:
    """Fail unless poolkit has a node to run, and both sessions give the same real result."""
    providers = {part.ep_name for part in ours.get_provider_graph_assignment_info()}
    if poolkit.onnx.PROVIDER not in providers:
        raise RuntimeError(f"{case.name}: poolkit took no node")
    for got, wanted in zip(ours.run(None, feeds), stock.run(None, feeds), strict=True):
        if wanted.size == 0 or not np.isfinite(wanted).all():
            raise RuntimeError(f"{case.name}: the stock result is empty or not finite")
        # Convolutions round differently once a MaxPool node has taken them out of blocked layout.
        tolerance = 1e-4 * np.abs(wanted).max() if case.max_pool else 0
        np.testing.assert_allclose(got, wanted, 0, tolerance, err_msg=case.name, strict=True)


def measure(case: Case, threads: int) -> Row:
    """Check a case, then time its two sessions in turns."""
    model, feeds = case.build()
    stock = onnxruntime.InferenceSession(model, session_options(threads), ["CPUExecutionProvider"])
    ours = poolkit.onnx.session(model, max_pool=case.max_pool, options=session_options(threads))
    check(case, stock, ours, feeds)
    times = timing.interleave(
        {"stock": partial(stock.run, None, feeds), "poolkit": partial(ours.run, None, feeds)},
        rounds=7,
        turn_seconds=0.05,
        budget_seconds=1 if case.group in NODES else 12,
    )
    before, after = times["stock"].seconds, times["poolkit"].seconds
    return Row(case.group, case.name, before, after, before / after)


def main() -> None:
    """Print a Markdown table as the rows come in, and write the same figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", help="a regular expression for group/name")
    parser.add_argument("--json", type=Path, help="a file to write")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if re.search(arguments.only, f"{case.group}/{case.name}")]
    if not chosen:
        parser.error(f"no case matches {arguments.only}")

    timing.keep_freed_memory()
    setup = {
        "onnxruntime": onnxruntime.__version__,
        "poolkit": poolkit.__version__,
        "simd": poolkit.simd_target(),
        "threads": arguments.threads,
    }
    print(", ".join(f"{name} {value}" for name, value in setup.items()), end="\n\n")
    print("| Group | Case | Stock, ms | poolkit, ms | Speed-up |\n|---|---|--:|--:|--:|")
    rows = []
    for case in chosen:
        rows.append(row := measure(case, arguments.threads))
        times = f"{row.stock_seconds * 1e3:.2f} | {row.poolkit_seconds * 1e3:.2f}"
        print(f"| {row.group} | {row.name} | {times} | {row.speedup:.2f}x |", flush=True)

    means = {
        group: statistics.geometric_mean(speedups)
        for group in NODES
        if (speedups := [row.speedup for row in rows if row.group == group])
    }
    for group, mean in means.items():
        print(f"| {group} | geometric mean | | | {mean:.2f}x |")
    if arguments.json:
        report = {**setup, "rows": [asdict(row) for row in rows], "geometric_means": means}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
