"""Times ONNX Runtime with and without the plug-in: single nodes, detectors and classifiers."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
import torch
import torchvision

import poolkit
import poolkit.onnx
from bench import entries, onnx_models, options, report, timing
from bench.case import Case, Workload
from bench.onnx_models import Feeds
from bench.report import Line, Ratio
from bench.storage import Storage

Model = tuple[bytes, Feeds]


def single_node(entry: type[Case[Any]], workload: Workload) -> Model:
    """Make a model of an entry's node."""
    case = entry(workload, Storage())
    node = case.onnxruntime()
    assert node is not None
    feeds = {"x": case.x, **node.other_inputs}
    return onnx_models.one_node(node.name, feeds, opset=node.opset, **node.attributes), feeds


def detector(name: str) -> Model:
    """Export a detector with random weights, which pools 1,000 proposals of an 800x1088 image."""
    network = torchvision.models.get_model(name, weights_backbone=None, box_score_thresh=0.01)
    onnx_models.calibrate(network.backbone)
    images = torch.rand(1, 3, 800, 1088)
    return onnx_models.export(network, images), {"images": images.numpy()}


def classifier(name: str) -> Model:
    """Export a classifier with random weights, for one 224x224 image."""
    # GoogLeNet warns unless it is told how to draw its weights.
    extra = {"init_weights": False, "aux_logits": False} if name == "googlenet" else {}
    network = torchvision.models.get_model(name, **extra)
    onnx_models.calibrate(network)
    images = torch.randn(1, 3, 224, 224)
    return onnx_models.export(network, images), {"images": images.numpy()}


def _session_options(threads: int) -> ort.SessionOptions:
    """Make options under which one session's threads sleep during the other's turn."""
    made = ort.SessionOptions()
    made.intra_op_num_threads = threads
    made.add_session_config_entry("session.force_spinning_stop", "1")
    made.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return made


def _check(stock: Any, ours: Any, feeds: Feeds, tolerance: float) -> None:
    """Fail unless poolkit has a node to run, and both sessions give the same real result."""
    providers = {part.ep_name for part in ours.get_provider_graph_assignment_info()}
    if poolkit.onnx.PROVIDER not in providers:
        raise RuntimeError("poolkit took no node")
    for got, wanted in zip(ours.run(None, feeds), stock.run(None, feeds), strict=True):
        if wanted.size == 0 or not np.isfinite(wanted).all():
            raise RuntimeError("the stock result is empty or not finite")
        np.testing.assert_allclose(got, wanted, 0, tolerance * np.abs(wanted).max(), strict=True)


def _measure(
    build: Callable[[], Model],
    rounds: int,
    *,
    threads: int,
    max_pool: bool = True,
    avg_pool: bool = False,
    tolerance: float = 0,
    budget_seconds: float = 12,
) -> Line:
    torch.manual_seed(0)
    model, feeds = build()
    stock = ort.InferenceSession(model, _session_options(threads), ["CPUExecutionProvider"])
    ours = poolkit.onnx.session(
        model, max_pool=max_pool, avg_pool=avg_pool, options=_session_options(threads)
    )
    _check(stock, ours, feeds, tolerance)
    calls = {session: partial(session.run, None, feeds) for session in (stock, ours)}
    times = timing.interleave(
        calls, rounds=rounds, turn_seconds=0.05, budget_seconds=budget_seconds
    )
    before, after = times[stock].seconds, times[ours].seconds
    return {
        "Stock, ms": 1e3 * before,
        "poolkit, ms": 1e3 * after,
        "Speed-up": Ratio(before / after),
    }


def _jobs(arguments: Namespace) -> Iterator[report.Job]:
    measure = partial(_measure, threads=arguments.threads)
    for operator, workload in entries.problems(arguments.file, list(entries.OPERATORS)):
        entry = entries.OPERATORS[operator]
        if entry.in_provider(workload):
            build, tolerance = partial(single_node, entry, workload), 1e-5 * entry.is_average
            job = partial(measure, build, avg_pool=True, tolerance=tolerance, budget_seconds=1)
            yield f"{entry.title} nodes", workload.name, job
    for name in "fasterrcnn_resnet50_fpn", "fasterrcnn_mobilenet_v3_large_fpn":
        yield "Detectors", name, partial(measure, partial(detector, name), max_pool=False)
    for name in "resnet18", "googlenet", "squeezenet1_1":
        # Convolutions round differently once a MaxPool node has taken them out of blocked layout.
        job = partial(measure, partial(classifier, name), tolerance=1e-4)
        yield "Classifiers with max_pool=True", name, job


def add_arguments(parser: ArgumentParser) -> None:
    options.add_common(parser, rounds=7)
    options.add_job_filters(parser, threads=len(os.sched_getaffinity(0)))


def run(arguments: Namespace) -> None:
    timing.keep_freed_memory()
    setting = {
        "poolkit": f"{poolkit.__version__} ({poolkit.simd_target()})",
        "ONNX Runtime": ort.__version__,
        "Threads": arguments.threads,
    }
    tables = report.run_jobs(_jobs(arguments), arguments.only, arguments.rounds)
    report.publish(arguments.out / "onnx", "The ONNX Runtime plug-in", setting, tables)
