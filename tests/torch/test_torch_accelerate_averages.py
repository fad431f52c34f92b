"""accelerate() takes averages, adaptive pools and unpooling only where PyTorch's bits are kept."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical, before_and_under, channels_last, outcome, with_gradient

from poolkit.torch import accelerate

X = torch.randn(2, 5, 20, 18, generator=torch.Generator().manual_seed(0))
VOLUME = X.view(2, 5, 6, 6, 10)
POOLED, INDICES = F.max_pool2d(X, 2, return_indices=True)
FAMILIES = ["avg_pool", "adaptive_avg_pool", "adaptive_max_pool", "max_unpool"]
VIEWS = [
    lambda x: x,
    channels_last,
    lambda x: x[0],
    lambda x: channels_last(x)[0],
    lambda x: channels_last(x)[0].unsqueeze(0),
    lambda x: channels_last(x)[:, :1],
    lambda x: x.mT,
    lambda x: x[..., ::2],
]


def steps(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def random_call(family, draw):
    axes = draw.randint(1, 3)
    sides = [draw.choice([1, 2, 5, 7, 12, 23][: 7 - axes]) for _ in range(axes)]
    x = torch.randn(draw.randint(1, 2), draw.choice([1, 3, 19]), *sides)
    x[x.abs() < 0.5] *= 0  # Zeros of both signs.
    x = draw.choice(VIEWS)(x.to(draw.choice([torch.float32] * 2 + [torch.float16, torch.bfloat16])))
    sizes = [draw.choice([1, 2, 3, 7, 17]) for _ in sides]
    options = [sizes, True] if family == "adaptive_max_pool" else [sizes]
    if family == "avg_pool":
        options += [draw.randint(1, 3), [draw.randint(0, size // 2) for size in sizes]]
        options += [draw.random() < 0.5, draw.random() < 0.5]
        options += [draw.choice([None, None, 3, -7, 2**32 + 3])] * (axes > 1)
    elif family == "max_unpool":
        plane = x.shape[-axes:]
        cells = torch.randperm(2**axes * plane.numel())[: plane.numel()]
        options = [cells.view(plane).expand(x.shape), 2]
    return getattr(F, f"{family}{axes}d"), x, *options


@pytest.mark.parametrize("family", FAMILIES)
def test_random_calls_keep_their_bits_strides_and_errors(family, launches):
    calls = [random_call(family, random.Random(seed)) for seed in range(300)]
    results = before_and_under(lambda: [outcome(lambda c=c: with_gradient(*c)) for c in calls])
    assert len(launches) > 100 and "reference" not in launches
    for (_, x, *_), actual, expected in zip(calls, *results, strict=True):
        if isinstance(expected[1], str):
            assert actual == expected
            continue
        assert_identical(actual[:-1], expected[:-1], strides=False)
        assert [*map(steps, actual)] == [*map(steps, expected)]
        if family != "adaptive_max_pool":  # The sign of a zero maximum is not defined.
            assert torch.equal(actual[0].signbit(), expected[0].signbit())
        # PyTorch sums half-precision gradients in half precision.
        if x.dtype == torch.float32:
            torch.testing.assert_close(actual[-1], expected[-1])


@pytest.mark.parametrize(
    ("call", "count"),
    [
        ((F.avg_pool1d, X[0], 3), 2),
        ((F.avg_pool2d, X, 16, 1), 2),
        ((F.avg_pool2d, channels_last(X).half(), 3), 2),
        ((F.avg_pool3d, channels_last(VOLUME), 3), 2),
        ((F.adaptive_avg_pool2d, X.bfloat16(), 7), 2),
        ((F.adaptive_avg_pool3d, channels_last(VOLUME), 4), 2),
        ((F.adaptive_max_pool2d, channels_last(X), 1), 2),
        ((F.adaptive_max_pool3d, VOLUME.half(), 4), 2),
        ((F.max_unpool2d, POOLED, INDICES, 2), 1),
        ((F.avg_pool2d, X, (16, 17)), 0),
        ((F.avg_pool2d, X[:, :3], 3), 0),
        ((F.avg_pool2d, X, 1, 17), 0),
        ((F.avg_pool2d, X.double(), 2), 0),
        ((F.avg_pool2d, X[:0], 2), 0),
        ((F.adaptive_avg_pool2d, X, 1), 0),
        ((F.adaptive_avg_pool2d, X.repeat(1, 1, 1, 2), (1, 2)), 0),
        ((F.adaptive_avg_pool2d, channels_last(X), 7), 0),
        ((F.adaptive_avg_pool3d, VOLUME.bfloat16(), 4), 0),
    ],
)
def test_the_manuals_table(call, count, launches):
    actual, expected = before_and_under(lambda: with_gradient(*call))
    assert_identical(actual[0], expected[0])
    assert len(launches) == count


def unpool_deterministically():
    torch.use_deterministic_algorithms(True)
    try:
        return F.max_unpool2d(POOLED, INDICES, 2)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.avg_pool2d(X, 3, 1, 2),
        lambda: F.avg_pool2d(X, 2, divisor_override=0),
        lambda: F.avg_pool2d(X, 2, 0),
        lambda: F.avg_pool2d(X[:, :0], 2),
        lambda: F.avg_pool3d(VOLUME.half(), 2),
        lambda: F.avg_pool3d(VOLUME[:, :, :2], 3, 1, 1),
        lambda: F.adaptive_avg_pool2d(X, (2, -1)),
        lambda: F.adaptive_max_pool2d(X, (2, 2, 2)),
        lambda: F.adaptive_max_pool2d(X[:, :0], 2),
        lambda: F.max_unpool2d(POOLED, INDICES.int(), 2),
        lambda: F.max_unpool2d(POOLED, INDICES[:1], 2),
        lambda: F.max_unpool2d(POOLED, torch.full_like(INDICES, 360), 2),
        lambda: F.max_unpool3d(POOLED, INDICES * 0, 2, 0),
    ],
)
def test_errors_are_the_originals(call):
    actual, expected = before_and_under(lambda: outcome(call))
    assert isinstance(expected[1], str)
    assert actual == expected


def test_deterministic_mode_keeps_pytorchs_unpooling(launches):
    before_and_under(lambda: outcome(unpool_deterministically))
    assert launches == []


def test_each_of_equal_indices_keeps_pytorchs_gradient(launches):
    x = torch.tensor([[7.0, 7.0]], requires_grad=True)
    with accelerate():
        F.max_unpool1d(x, torch.tensor([[1, 1]]), 2, 1).sum().backward()
    assert x.grad.tolist() == [[1, 1]] and len(launches) == 1


@pytest.mark.parametrize(
    "run",
    [
        lambda f: torch.vmap(torch.func.grad(lambda x: f(x).square().sum()))(X),
        lambda f: torch.func.jvp(f, (X,), (X.flip(0),)),
        lambda f: torch.autograd.functional.hvp(lambda x: f(x).pow(3).sum(), X, X)[1],
        lambda f: with_gradient(lambda x: checkpoint(f, x, use_reentrant=False), X),
    ],
)
def test_transforms_still_work(run, launches):
    def model(x):
        pooled = F.adaptive_max_pool2d(F.avg_pool2d(x, 2), 3, True)
        return F.adaptive_avg_pool2d(F.max_unpool2d(*pooled, (4, 3), 3), 5)

    torch.testing.assert_close(*before_and_under(lambda: run(model)))
    assert launches
