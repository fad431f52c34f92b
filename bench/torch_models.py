"""Times unedited torchvision models, with random weights, before and under accelerate()."""

import argparse
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torchvision import models

from bench import timing, torch_report
from bench.torch_report import Row
from poolkit.torch import accelerate

Step = Callable[[], Any]

_POOLING = re.compile("::_?(max_pool|roi_align|roi_pool)")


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


MODELS = {make.__name__: make for make in (mask_rcnn, faster_rcnn, s3d, googlenet)}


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


def model_row(make: Callable[[], Step], rounds: int) -> Row:
    """Check that the model's results are equal on both sides, then time it."""
    torch.manual_seed(0)
    step, results, shares = make(), [], []
    with accelerate(False):
        for enabled in (False, True):
            accelerate(enabled)
            results.append(step())
            shares.append(pooling_share(step))
        torch.testing.assert_close(results[1], results[0], rtol=0, atol=0)
        timings = timing.interleave(
            {False: step, True: step},
            rounds=rounds,
            budget_seconds=math.inf,
            before_turn=accelerate,
        )
    before, after = timings[False].seconds, timings[True].seconds
    return {
        "Model": str(make.__doc__).rstrip("."),
        "Before, ms": 1e3 * before,
        "After, ms": 1e3 * after,
        "Speed-up": before / after,
        "Pooling before, %": 100 * shares[0],
        "Pooling after, %": 100 * shares[1],
    }


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = torch_report.start(parser)
    rows = [model_row(MODELS[name], options.rounds) for name in options.models]
    torch_report.write(options.out / "torch_models", {"Whole models": rows})


if __name__ == "__main__":
    main()
