"""Times poolkit.torch: unedited models with random weights, the pyramid module, and tiny calls."""

import math
import re
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import models, ops

import poolkit
import poolkit.torch as pt
from bench import entries, options, report, timing
from bench.entries.roi_align import Pyramid
from bench.libraries import pytorch
from bench.report import Line, Ratio
from bench.storage import Storage

Step = Callable[[], Any]
#: Changes in place how a model runs, but not what it computes.
Form = Callable[[nn.Module], object]

_POOLING = re.compile("::_?(adaptive_)?(max_pool|avg_pool|roi_align|roi_pool)")


def _channels_last(model: nn.Module) -> None:
    """A convolution gives its weights' layout, so the input need not change."""
    is_3d = any(isinstance(module, nn.Conv3d) for module in model.modules())
    model.to(memory_format=torch.channels_last_3d if is_3d else torch.channels_last)  # type: ignore[call-overload]


#: With the word that starts the names of its columns.
FORMS: dict[str, tuple[str, Form]] = {
    "planar": ("", lambda model: None),
    "channels_last": ("channels-last", _channels_last),
    "compiled": ("compiled", nn.Module.compile),
}


def _inference(model: nn.Module, form: Form, input: Any) -> Step:
    form(model.eval())
    return torch.no_grad()(lambda: model(input))


def mask_rcnn(form: Form) -> Step:
    """Mask R-CNN (ResNet-50) inference, 800x1216, 1000 proposals, 100 detections."""
    model = models.detection.maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=0)
    return _inference(model, form, [torch.rand(3, 800, 1216)])


def faster_rcnn(form: Form) -> Step:
    """Faster R-CNN (MobileNetV3, 320) forward and backward, 2 images, 512 regions each."""
    model = models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None).train()
    form(model)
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


def s3d(form: Form) -> Step:
    """S3D inference, 16 frames of 224x224."""
    return _inference(models.video.s3d(), form, torch.randn(1, 3, 16, 224, 224))


def googlenet(form: Form) -> Step:
    """GoogLeNet inference, 8 images of 224x224."""
    return _inference(models.googlenet(init_weights=False), form, torch.randn(8, 3, 224, 224))


def inception_v3(form: Form) -> Step:
    """Inception v3 inference, 8 images of 299x299."""
    return _inference(models.inception_v3(init_weights=False), form, torch.randn(8, 3, 299, 299))


def densenet121(form: Form) -> Step:
    """DenseNet-121 inference, 8 images of 224x224."""
    return _inference(models.densenet121(), form, torch.randn(8, 3, 224, 224))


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


def _before_and_after(timings: Sequence[timing.Timing], form: str = "") -> Line:
    cells: list[float | None] = [None] * 3
    if timings:
        before, after = (one.seconds for one in timings)
        cells = [1e3 * before, 1e3 * after, Ratio(before / after)]
    columns = (f"{form} {name}".strip() for name in ("before, ms", "after, ms", "speed-up"))
    return dict(zip(map(str.capitalize, columns), cells, strict=True))


def whole_model(make: Callable[[Form], Step], forms: Sequence[str], rounds: int) -> Line:
    """A model in some forms, before and under accelerate(). They all take turns."""
    steps: dict[tuple[str, bool], Step] = {}
    notes: Line = dict.fromkeys(["Pooling before, %", "Pooling after, %", "Compiling, s"])
    with pt.accelerate(False):
        for form in forms:
            torch.manual_seed(0)
            steps[form, False] = steps[form, True] = step = make(FORMS[form][1])
            start = time.perf_counter()
            original = step()
            if form == "compiled":
                notes["Compiling, s"] = time.perf_counter() - start
            _assert_equal(pt.accelerate()(step)(), original)
            if form == "planar":
                notes["Pooling before, %"] = 100 * pooling_share(step)
                with pt.accelerate():
                    notes["Pooling after, %"] = 100 * pooling_share(step)
        timings = timing.interleave(
            steps,
            rounds=rounds,
            budget_seconds=math.inf,
            before_turn=lambda key: pt.accelerate(key[1]),
        )
    line: Line = {"Model": str(make.__doc__).rstrip(".")}
    for form, (word, _) in FORMS.items():
        line |= _before_and_after([one for key, one in timings.items() if key[0] == form], word)
    return line | notes


@torch.no_grad()
def pyramid_module(workload: Any, layout: str, rounds: int) -> Line:
    """torchvision's MultiScaleRoIAlign and poolkit's, from the dict of maps to pooled regions."""
    case = pytorch.with_tensors(Pyramid(workload, Storage(layout=layout)))
    calls = {module: case.module_call(module.MultiScaleRoIAlign) for module in (ops, pt)}
    _assert_equal(calls[pt](), calls[ops]())
    return _before_and_after([*timing.interleave(calls, rounds=rounds).values()])


def _with_gradient(function: Any, x: Any, *options: Any) -> Any:
    y = function(x, *options)
    return torch.autograd.grad(y, x, y)


def tiny_call(original: Any, arguments: tuple[Any, ...], rounds: int) -> Line:
    """A whole call on a few elements, whose arithmetic takes no time that shows."""
    ours = getattr(pt, original.__name__)
    if arguments[0].requires_grad:
        original, ours = partial(_with_gradient, original), partial(_with_gradient, ours)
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
        "avg_pool2d": (F.avg_pool2d, (x, 2)),
        "max_pool2d and its gradient": (F.max_pool2d, (x.clone().requires_grad_(), 2)),
        "roi_align": (ops.roi_align, (x, boxes, 1)),
        "roi_pool": (ops.roi_pool, (x, boxes, 1)),
    }
    for name, call in calls.items():
        yield "Tiny calls", name, partial(tiny_call, *call)
    for _, one in entries.problems(arguments.file, ["multilevel_roi_align"]):
        for layout in arguments.layouts:
            yield (
                "MultiScaleRoIAlign",
                f"{one.name}, {layout}",
                partial(pyramid_module, one, layout),
            )
    for make in mask_rcnn, faster_rcnn, s3d, googlenet, inception_v3, densenet121:
        is_compiled = arguments.compile is not None and re.search(arguments.compile, make.__name__)
        forms = [*arguments.layouts, *(["compiled"] if is_compiled else [])]
        yield "Whole models", make.__name__, partial(whole_model, make, forms)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_common(parser, rounds=5)
    options.add_job_filters(parser, threads=2)
    add, layouts = parser.add_argument, options.LAYOUTS
    add("--layouts", nargs="+", choices=layouts, default=layouts, help="default: both")
    add(
        "--compile",
        nargs="?",
        const="",
        metavar="REGEX",
        help="also time all models, or those that match, under torch.compile, which takes minutes",
    )


def run(arguments: Namespace) -> None:
    torch.set_num_threads(arguments.threads)
    poolkit.set_num_threads(arguments.threads)
    timing.keep_freed_memory()
    timing.warm_heap(2**30)
    setting = {
        "poolkit": f"{poolkit.__version__} ({poolkit.simd_target()})",
        "PyTorch": pytorch.version(),
        "Threads": arguments.threads,
    }
    tables = report.run_jobs(_jobs(arguments), arguments.only, arguments.rounds)
    report.publish(arguments.out / "models", "poolkit.torch", setting, tables)
