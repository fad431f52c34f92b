"""Activation checkpointing, compiled autograd and vmap, which run the derivatives their own way."""

import functools

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from torch_support import BOXES, assert_identical
from torchvision import ops as tv

import poolkit.torch as pt

# Whole numbers and boxes on whole cells make every sum exact.
X = torch.randperm(480, generator=torch.Generator().manual_seed(0)).view(2, 3, 8, 10).float()
CELLS = torch.tensor([[1.0, 0, 0, 4, 4], [0, 2, 1, 6, 5]])


def every_pool(x, windows=F, regions=tv):
    x = x.abs()
    results = [
        windows.max_pool1d(x[0], 2),
        windows.max_pool2d(x, 3, 2, 1),
        windows.max_pool2d(x, 2, return_indices=True)[0],
        windows.max_pool3d(x, 2),
        regions.roi_align(x, CELLS, 2),
        regions.roi_pool(x, CELLS, 2),
    ]
    return sum(result.square().sum() for result in results)


def gradient_of(function, x=X):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x), x)[0]


def save_pools(context, operator, *args, **kwargs):
    return "pool" in str(operator)


CHECKPOINTS = {
    "reentrant": functools.partial(checkpoint, use_reentrant=True),
    "hooks": functools.partial(checkpoint, use_reentrant=False),
    "nested": lambda block, x: checkpoint(
        lambda x: checkpoint(block, x.abs(), use_reentrant=False).abs(), x, use_reentrant=False
    ),
    "selective": functools.partial(
        checkpoint,
        use_reentrant=False,
        context_fn=functools.partial(create_selective_checkpoint_contexts, save_pools),
    ),
}


@pytest.mark.parametrize(("forward", "backward"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_checkpointing_across_the_switch(kind, forward, backward, launches):
    x = X.clone().requires_grad_()
    with pt.accelerate(forward):
        loss = CHECKPOINTS[kind](every_pool, x)
    assert len(launches) == 6 * forward
    with pt.accelerate(backward):
        loss.backward()
    assert_identical(x.grad, gradient_of(every_pool))


def ours(x):
    return every_pool(x, pt, pt) + pt.multilevel_roi_align([x, -x], CELLS, 2, [1, 0.5]).sum()


def stock(x):
    """Compiled autograd does not take torchvision's roi_pool, whichever kernel that runs."""
    return F.max_pool2d(x, 3, 2, 1).square().sum() + tv.roi_align(x, CELLS, 2).sum()


@pytest.mark.parametrize("model", [stock, ours])
def test_compiled_autograd(model):
    torch.compiler.reset()
    compiler = torch.compile(backend="eager", fullgraph=model is ours)
    for data in (X, X.repeat(1, 1, 2, 1)):
        x = data.clone().requires_grad_()
        with pt.accelerate(), torch._dynamo.compiled_autograd._enable(compiler):
            model(x).backward()
        assert_identical(x.grad, gradient_of(model, data))


def test_compiled_autograd_tells_equal_shapes_with_other_options_apart():
    torch.compiler.reset()
    for scale in (1.0, 0.5):
        x, pool = X.clone().requires_grad_(), lambda x, s=scale: pt.roi_align(x, CELLS, 2, s).sum()
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
            pool(x).backward()
        assert_identical(x.grad, gradient_of(pool))


@pytest.mark.parametrize("axes", [(1, None), (None, 0), (1, 0)])
@pytest.mark.parametrize(
    "pool",
    [
        lambda x, boxes: pt.roi_align(x, boxes, (2, 3), 0.5),
        lambda x, boxes: pt.roi_pool(x, boxes, (2, 3), 0.5),
        lambda x, boxes: pt.multilevel_roi_align(
            [x, X, x[:, :, ::2]], boxes, 2, [1, 0.5, 0.25], canonical_size=32
        ),
    ],
    ids=["roi_align", "roi_pool", "multilevel_roi_align"],
)
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_vmap_over_features_and_over_boxes(pool, axes):
    def values_and_gradient(x, boxes):
        return pool(x, boxes), torch.func.grad(lambda x: pool(x, boxes).square().sum())(x)

    samples = [X, -X], [BOXES, BOXES.flip(0)]
    pairs = list(zip(samples, axes, strict=True))
    stacked = [both[0] if axis is None else torch.stack(both, axis) for both, axis in pairs]
    each = [values_and_gradient(*(both[n * (a is not None)] for both, a in pairs)) for n in (0, 1)]
    expected = tuple(map(torch.stack, zip(*each, strict=True)))
    assert_identical(torch.vmap(values_and_gradient, axes)(*stacked), expected, strides=False)
