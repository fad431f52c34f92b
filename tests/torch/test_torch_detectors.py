"""MultiScaleRoIAlign in torchvision's detectors."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical, random_boxes
from torchvision import ops as tv
from torchvision.models import detection

import poolkit.torch as pt

NAMES = ["0", "1", "2", "3"]


def padded_pyramid(height, width):
    padded = [-(-size // 32) * 32 for size in (height, width)]
    return {n: torch.randn(1, 2, *(size >> (2 + int(n)) for size in padded)) for n in NAMES}


def pooler_arguments():
    return padded_pyramid(128, 160), [random_boxes(9, 400)], [(128, 160)]


class Head(torch.nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.pool = ops.MultiScaleRoIAlign(NAMES, 2, 2)

    def forward(
        self, x: dict[str, torch.Tensor], boxes: list[torch.Tensor], sizes: list[tuple[int, int]]
    ):
        return self.pool(x, boxes, sizes)


@pytest.mark.parametrize("size", [(20, 640), (640, 20), (3, 100), (40, 600), (20, 20), (40, 37)])
def test_padding_does_not_mislead_the_scales(size):
    ours, stock = Head(pt), Head(tv)
    stock(*pooler_arguments())  # It keeps the scales of its first call.
    arguments = padded_pyramid(*size), [random_boxes(30, max(size))], [size]
    assert_identical(ours(*arguments), stock(*arguments))


def detector(kind, head, ops):
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 4, 4, stride=4)
    backbone.out_channels = 4
    layers = {
        "box_head": torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4 * 9, 8)),
        "box_predictor": detection.faster_rcnn.FastRCNNPredictor(8, 2),
        "rpn_anchor_generator": detection.rpn.AnchorGenerator([[16, 32]], [[1.0]]),
    }
    if head != "box":
        layers[f"{head}_head"] = torch.nn.Identity()
        layers[f"{head}_predictor"] = torch.nn.Conv2d(4, 2, 1)
    poolers = {f"{name}_roi_pool": ops.MultiScaleRoIAlign(["0"], 3, 2) for name in {"box", head}}
    limits = {"min_size": 64, "max_size": 64, "rpn_post_nms_top_n_test": 6, "box_score_thresh": 0}
    return kind(backbone, **layers, **poolers, **limits).eval()


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        (detection.FasterRCNN, "box"),
        (detection.MaskRCNN, "mask"),
        (detection.KeypointRCNN, "keypoint"),
    ],
)
def test_detectors_take_it_or_have_it_swapped_in(kind, head):
    def poolers(model):
        return [type(m) for m in model.modules() if isinstance(m, tv.MultiScaleRoIAlign)]

    images, model = [torch.rand(3, 64, 48)], detector(kind, head, tv)
    expected, count = detector(kind, head, tv)(images), len({"box", head})
    assert len(expected[0]["boxes"]) > 0
    assert_identical(detector(kind, head, pt)(images), expected)
    with pt.accelerate(model):
        copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
        assert poolers(model) == [pt.MultiScaleRoIAlign] * count
        assert_identical(model(images), expected)
    assert poolers(model) == [tv.MultiScaleRoIAlign] * count
    assert [poolers(one) for one in copies] == [[pt.MultiScaleRoIAlign] * count] * 2
    assert_identical([one(images) for one in (model, *copies)], [expected] * 3)


def test_swapping_keeps_hooks_and_settled_scales_and_spares_subclasses(launches):
    model, calls = Head(tv), []
    model.other = type("Custom", (tv.MultiScaleRoIAlign,), {})(NAMES, 2, 2)
    model.pool.register_forward_hook(lambda *_: calls.append(1))
    maps, boxes, sizes = pooler_arguments()
    expected = model(maps, boxes, sizes)
    switch = pt.accelerate(model)
    pt.accelerate(False)
    assert_identical(model(maps, boxes, [(999, 999)]), expected)
    assert (len(launches), len(calls), type(model.other).__name__) == (1, 2, "Custom")
    with pytest.raises(TypeError, match="changes the one given"):
        switch(maps)


@pytest.mark.parametrize("swapped_first", [True, False])
def test_a_checkpoint_may_span_the_swap(swapped_first):
    model, (maps, boxes, sizes) = Head(tv), pooler_arguments()
    x = maps["0"].requires_grad_()
    expected = torch.autograd.grad(model(maps, boxes, sizes).square().sum(), x)
    with pt.accelerate(swapped_first and model):
        loss = checkpoint(lambda: model(maps, boxes, sizes).square().sum(), use_reentrant=False)
    with pt.accelerate(not swapped_first and model):
        torch.testing.assert_close(torch.autograd.grad(loss, x), expected)


def test_fx_traces_it():
    arguments, traced = pooler_arguments(), torch.fx.symbolic_trace(Head(pt))
    for model in (traced, pickle.loads(pickle.dumps(traced))):
        assert_identical(model(*arguments), Head(tv)(*arguments))


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_a_model_that_holds_it_can_be_scripted():
    arguments = pooler_arguments()
    assert_identical(torch.jit.script(Head(pt))(*arguments), Head(tv)(*arguments))


def test_poolkit_torch_appears_on_first_use_and_needs_no_torchvision():
    source = """
import sys, poolkit
assert "torch" not in sys.modules
sys.modules["torchvision"] = None
pool = poolkit.torch.MultiScaleRoIAlign(["0"], 1, 2)
import torch
with poolkit.torch.accelerate(pool):
    assert pool({"0": torch.ones(1, 1, 4, 4)}, [[0, 0, 0, 8, 8]], [(16, 16)]).item() == 1
"""
    subprocess.run([sys.executable, "-c", source], check=True)
