"""Times poolkit.torch: unedited models with random weights, the pyramid module, and tiny calls."""

import math
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torchvision import models, ops

import poolkit
import poolkit.torch as pt
from bench import entries, options, report, timing
from bench.entries.roi_align import Pyramid
from bench.libraries import pytorch
from bench.report import Line, Ratio
from bench.storage import Storage

Step = Callable[[], Any]

_POOLING = re.compile("::_?(adaptive_)?(max_pool|avg_pool|roi_align|roi_pool)")


def _inference(model: torch.nn.Module, input: Any) -> Step:
    model.eval()
    return torch.no_grad()(lambda: model(input))


def mask_rcnn() -> Step:
    """Mask R-CNN (ResNet-50) inference, 800x1216, 1000 proposals, 100 detections."""
    model = models.detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=0)
    return _inference(model, [torch.rand(3, 800, 1216)])


def faster_rcnn() -> Step:
    """Faster R-CNN (MobileNetV3, 320) forward and backward, 2 images, 512 regions each."""
    model = models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None).train()
    images = [torch.rand(3, 480, 640) for _ in range(2)]
    boxes = torch.tensor([[50.0, 60, 300, 400], [320, 100, 600, 280]])
    targets = [{"boxes": boxes, "labels": torch.tensor([1, 2])}] * len(images)

    def step() -> Any:
        torch.manual_seed(0)  # The model samples its regions.
        model.zero_grad()
        loss = torch.stack(list(model(images, targets).values())).sum()
        loss.backward()
        return loss.detach()

    return step


def s3d() -> Step:
    """S3D inference, 16 frames of 224x224."""
    return _inference(models.video.s3d(), torch.randn(1, 3, 16, 224, 224))


def googlenet() -> Step:
    """GoogLeNet inference, 8 images of 224x224."""
    return _inference(models.googlenet(init_weights=False), torch.randn(8, 3, 224, 224))


def inception_v3() -> Step:
    """Inception v3 inference, 8 images of 299x299."""
    return _inference(models.inception_v3(init_weights=False), torch.randn(8, 3, 299, 299))


def densenet121() -> Step:
    """DenseNet-121 inference, 8 images of 224x224."""
    return _inference(models.densenet121(), torch.randn(8, 3, 224, 224))


def pooling_share(step: Step) -> float:
    """The part of one step that PyTorch's profiler finds inside pooling operators."""
    with torch.profiler.profile() as profile, torch.profiler.record_function("step"):
        step()

    def pooling_time(event: Any) -> float:
        if _POOLING.search(event.name):
            return float(event.cpu_time_total)
        return sum(map(pooling_time, event.cpu_children))

    (whole,) = (event for event in profile.events() if event.name == "step")
    return pooling_time(whole) / float(whole.cpu_time_total)


def _assert_equal(ours: Any, original: Any) -> None:
    torch.testing.assert_close(ours, original, rtol=0, atol=0)


def _before_and_after(timings: dict[Any, timing.Timing]) -> Line:
    before, after = (one.seconds for one in timings.values())
    return {"Before, ms": 1e3 * before, "After, ms": 1e3 * after, "Speed-up": Ratio(before / after)}


def whole_model(make: Callable[[], Step], rounds: int) -> Line:
    """A model before and under accelerate()."""
    torch.manual_seed(0)
    step, results, shares = make(), [], {}
    with pt.accelerate(False):
        for enabled, side in (False, "before"), (True, "after"):
            pt.accelerate(enabled)
            results.append(step())
            shares[f"Pooling {side}, %"] = 100 * pooling_share(step)
        _assert_equal(results[1], results[0])
        sides = {False: step, True: step}
        timings = timing.interleave(
            sides, rounds=rounds, budget_seconds=math.inf, before_turn=pt.accelerate
        )
    return {"Model": str(make.__doc__).rstrip("."), **_before_and_after(timings), **shares}


@torch.no_grad()
def pyramid_module(workload: Any, layout: str, rounds: int) -> Line:
    """torchvision's MultiScaleRoIAlign and poolkit's, from the dict of maps to pooled regions."""
    case = pytorch.with_tensors(Pyramid(workload, Storage(layout=layout)))
    calls = {module: case.module_call(module.MultiScaleRoIAlign) for module in (ops, pt)}
    _assert_equal(calls[pt](), calls[ops]())
    return _before_and_after(timing.interleave(calls, rounds=rounds))


@torch.no_grad()
def tiny_call(original: Any, arguments: tuple[Any, ...], rounds: int) -> Line:
    """A whole inference call on a few elements, whose arithmetic takes no time that shows."""
    ours = getattr(pt, original.__name__)
    _assert_equal(ours(*arguments), original(*arguments))
    sides = {"Original": original, "poolkit.torch": ours, "accelerate()": original}
    calls = {side: partial(function, *arguments) for side, function in sides.items()}
    with pt.accelerate(False):
        timings = timing.interleave(
            calls, rounds=rounds, before_turn=lambda side: pt.accelerate(side == "accelerate()")
        )
    return {f"{side}, µs": 1e6 * one.seconds for side, one in timings.items()}


def _jobs(arguments: Namespace) -> Iterator[report.Job]:
    x, boxes = torch.randn(1, 2, 2, 2), torch.tensor([[0.0, 0, 0, 1, 1]])
    last = x.to(memory_format=torch.channels_last)
    calls: dict[str, tuple[Any, tuple[Any, ...]]] = {
        "max_pool2d": (F.max_pool2d, (x, 2)),
        "max_pool2d, channels-last, pairs": (F.max_pool2d, (last, (2, 2), (2, 2))),
        "max_pool3d": (F.max_pool3d, (torch.randn(1, 2, 2, 2, 2), 2)),
        "roi_align": (ops.roi_align, (x, boxes, 1)),
        "roi_pool": (ops.roi_pool, (x, boxes, 1)),
    }
    for name, call in calls.items():
        yield "Tiny calls", name, partial(tiny_call, *call)
    for _, one in entries.problems(arguments.file, ["multilevel_roi_align"]):
        for layout in options.LAYOUTS:
            yield (
                "MultiScaleRoIAlign",
                f"{one.name}, {layout}",
                partial(pyramid_module, one, layout),
            )
    for make in mask_rcnn, faster_rcnn, s3d, googlenet, inception_v3, densenet121:
        yield "Whole models", make.__name__, partial(whole_model, make)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_common(parser, rounds=5)
    options.add_job_filters(parser, threads=2)


def run(arguments: Namespace) -> None:
    torch.set_num_threads(arguments.threads)
    poolkit.set_num_threads(arguments.threads)
    timing.keep_freed_memory()
    setting = {
        "poolkit": f"{poolkit.__version__} ({poolkit.simd_target()})",
        "PyTorch": pytorch.version(),
        "Threads": arguments.threads,
    }
    tables = report.run_jobs(_jobs(arguments), arguments.only, arguments.rounds)
    report.publish(arguments.out / "models", "poolkit.torch", setting, tables)
