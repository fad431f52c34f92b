"""Quantized max pooling under accelerate() gives PyTorch's integers, scale and strides."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch_support import assert_identical, before_and_under, channels_last, outcome

pytestmark = pytest.mark.skipif(
    not hasattr(torch, "quantize_per_tensor"), reason="no quantized tensors"
)

X = torch.randn(2, 64, 36, 40, generator=torch.Generator().manual_seed(0))
VOLUME = X.view(2, 64, 6, 6, 40)


def quantized(x, dtype="quint8", scale=0.03):
    return torch.quantize_per_tensor(x, scale, 9, getattr(torch, dtype))


def assert_same(actual, expected):
    assert torch.equal(actual, expected)  # The type, the scale and the zero point too.
    assert actual.stride() == expected.stride()


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("dtype", ["quint8", "qint8"])
@pytest.mark.parametrize(
    ("pool", "x"),
    [
        (F.max_pool1d, X.flatten(2)),
        (F.max_pool2d, X),
        (F.max_pool2d, channels_last(X)),
        (torch.max_pool3d, VOLUME),
        (torch.max_pool3d, channels_last(VOLUME)),
    ],
)
def test_max_pooling(pool, x, dtype, mode, launches):
    with mode():
        for scale in (0.03, 0.05):  # A remembered call must not keep the first.
            q = quantized(x, dtype, scale)
            assert_same(*before_and_under(lambda q=q: pool(q, 3, 2, 1, 1, True)))
    assert len(launches) == 2 and "reference" not in launches


@pytest.mark.parametrize("stride", [1, 2])
def test_a_large_slice_through_the_operator_of_converted_graphs(stride, launches):
    q = quantized(torch.randn(3, 8, 520, 520))[1:]
    window = [3, 3], [stride, stride], [1, 1], [1, 1], False
    assert_same(*before_and_under(lambda: torch.ops.quantized.max_pool2d(q, *window)))
    assert len(launches) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.max_pool2d(quantized(X, "qint32"), 2),
        lambda: F.max_pool2d(quantized(X[0]), 2),
        lambda: F.max_pool2d(quantized(channels_last(X))[:, 1:], 2),
    ],
)
def test_the_rest_goes_to_the_original(call, launches):
    assert_same(*before_and_under(call))
    assert launches == []


def per_channel(x):
    return torch.quantize_per_channel(x, torch.ones(64), torch.zeros(64).long(), 1, torch.quint8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.max_pool2d(per_channel(X), 2),
        lambda: F.max_pool2d(quantized(X), 2, [2]),
        lambda: F.max_pool2d(quantized(X), 3, 1, 2),
        lambda: F.max_pool2d(quantized(X), 2, return_indices=True),
        lambda: F.max_pool3d(quantized(X), 2),
    ],
)
def test_errors_are_the_originals(call):
    actual, expected = before_and_under(lambda: outcome(call))
    assert isinstance(expected[1], str)
    assert actual == expected


def test_a_quantized_resnet(launches):
    model = torchvision.models.quantization.resnet18(quantize=True)
    stem = torch.nn.Sequential(model.quant, model.conv1, model.maxpool, model.layer1, model.dequant)
    images = torch.rand(2, 3, 224, 224)
    actual, expected = before_and_under(lambda: stem(images))
    assert expected.unique().numel() > 2
    assert_identical(actual, expected)
    assert len(launches) == 1
