"""poolkit check and poolkit.testing.compare on the outputs of torchvision and PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision import ops

import poolkit
from poolkit.cli import main
from poolkit.testing import compare

RANDOM = torch.Generator().manual_seed(0)
X = torch.randn(2, 40, 30, 36, generator=RANDOM)
STARTS, SIZES = torch.rand(2, 50, 2, generator=RANDOM) * 80
BOXES = torch.cat([torch.arange(50)[:, None] % 2, STARTS, STARTS + SIZES], dim=1)
ROI = "--boxes boxes.npy --output-size 7 7 --spatial-scale 0.25"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(options, **tensors):
        for name, tensor in {"x": X, "boxes": BOXES, **tensors}.items():
            np.save(name, tensor.detach().numpy())
        status = main(f"check {options} --x x.npy --actual actual.npy".split())
        return status, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("options", "actual"),
    [
        (f"roi_align {ROI} --sampling-ratio 2", ops.roi_align(X, BOXES, 7, 0.25, 2)),
        (f"roi_align {ROI} --aligned", ops.roi_align(X, BOXES, 7, 0.25, aligned=True)),
        (f"roi_pool {ROI}", ops.roi_pool(X, BOXES, 7, 0.25)),
        ("max_pool --kernel-size 3 --stride 2 --padding 1", F.max_pool2d(X, 3, 2, 1)),
    ],
)
def test_their_outputs_pass(check, options, actual):
    status, report = check(options, actual=actual)
    assert status == 0, report


def test_pytorch_gradient_passes(check):
    x = X[None].clone().requires_grad_()
    pooled = F.max_pool3d(x, 3, 2, 1)
    gradient = torch.randn(pooled.shape, generator=RANDOM)
    pooled.backward(gradient)
    options = "max_pool3d_grad --grad-output dy.npy --kernel-size 3 --stride 2 --pads 1 1 1 1 1 1"
    status, report = check(options, x=x, dy=gradient, actual=x.grad)
    assert status == 0, report


def test_torchvision_with_the_other_aligned_fails_and_is_explained(check):
    status, report = check(
        f"roi_align {ROI}", actual=ops.roi_align(X, BOXES, 7, 0.25, aligned=True)
    )
    assert (status, report.splitlines()[-1]) == (
        1,
        "It would pass with a half-pixel shift (--aligned).",
    )


@pytest.mark.parametrize("options", [{"sampling_ratio": 2}, {"aligned": True}])
def test_torchvision_in_float16_fails_and_is_recognised(check, options):
    x, boxes = X.half().requires_grad_(), BOXES.half()
    flags = "--aligned" if "aligned" in options else "--sampling-ratio 2"
    actual = ops.roi_align(x, boxes, 7, 0.25, **options)
    status, report = check(f"roi_align {ROI} {flags}", x=x, boxes=boxes, actual=actual)
    assert status == 1 and "sums in half precision (float16), as in torchvision" in report
    (gradient,) = torch.autograd.grad(actual, x, actual)
    line = f"roi_align_backward {ROI} {flags} --grad-output dy.npy"
    status, report = check(line, x=x, boxes=boxes, dy=actual, actual=gradient)
    assert status == 1 and "as in torchvision" in report


@pytest.mark.parametrize(
    ("options", "forward"),
    [
        (f"roi_align_backward {ROI}", lambda x: ops.roi_align(x, BOXES, 7, 0.25)),
        (f"roi_pool_backward {ROI}", lambda x: ops.roi_pool(x, BOXES, 7, 0.25)),
        ("avg_pool_backward --kernel-size 3 --stride 1", lambda x: F.avg_pool2d(x, 3, 1)),
        ("adaptive_avg_pool_backward --output-size 7", lambda x: F.adaptive_avg_pool2d(x, 7)),
    ],
)
def test_their_other_gradients_pass(check, options, forward):
    x = X.clone().requires_grad_()
    pooled = forward(x)
    gradient = torch.randn(pooled.shape, generator=RANDOM)
    pooled.backward(gradient)
    status, report = check(f"{options} --grad-output dy.npy", dy=gradient, actual=x.grad)
    assert status == 0, report


def test_compare_takes_tensors():
    golden = poolkit.max_pool2d(X.numpy(), 2)
    actual = F.max_pool2d(X.bfloat16().requires_grad_(), 2)
    assert compare(actual, golden).mere_threshold == 2**-7
    assert compare(actual, golden)
    assert not compare(actual, golden, dtype=torch.float32)
