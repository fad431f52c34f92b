"""The averages, adaptive pools and unpooling under PyTorch's tracers and checkpoints."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical, channels_last, with_gradient

import poolkit.torch as pt


class Model(torch.nn.Module):
    """Every operator, with sizes that are taken from the input."""

    def __init__(self, library=pt):
        super().__init__()
        self.library = library

    def forward(self, x):
        ops = self.library
        small = ops.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False)
        values, indices = ops.adaptive_max_pool2d(x, (None, 3), return_indices=True)
        results = [
            ops.avg_pool3d(x, 2, divisor_override=3),
            ops.adaptive_avg_pool2d(x, small.shape[2:]),
            ops.adaptive_avg_pool2d(x, (None, 2)),
            ops.adaptive_max_pool1d(x.flatten(2), 5),
            ops.max_unpool2d(values, indices, (1, 2), output_size=x.size()),
            ops.max_unpool2d(values, indices, (1, 2)),
            small,
        ]
        return torch.cat([result.flatten() for result in results])


def image(height=8):
    return torch.randn(2, 3, height, 6)


def assert_follows_sizes(traced):
    for x in (image(), image(11)):
        torch.testing.assert_close(with_gradient(traced, x), with_gradient(Model(F), x))


def opcheck_arguments(layout):
    def leaf(*shape):
        return layout(torch.randn(shape)).requires_grad_()

    x, grad, size, last = leaf(2, 3, 4, 6), leaf(2, 3, 2, 3), [2, 3], layout is channels_last
    indices = F.adaptive_max_pool2d(x, size, True)[1]
    window = [3, 3], [2, 2], [1, 1], False, False, None
    return {
        "avg_pool": (x, *window),
        "avg_pool_backward": (grad, x.shape, last, *window),
        "adaptive_avg_pool": (x, size),
        "adaptive_avg_pool_backward": (grad, x.shape, last, size),
        "adaptive_max_pool": (x, size),
        "adaptive_max_pool_with_indices": (x, size),
        "adaptive_max_pool_backward": (grad, x.shape, last, indices, size),
        "max_unpool": (grad, indices, [4, 6]),
        "max_unpool_backward": (x, grad.shape, last, indices, [4, 6]),
    }


@pytest.mark.parametrize("name", opcheck_arguments(channels_last))
def test_opcheck(name):
    operator = getattr(torch.ops.poolkit, name).default
    verdicts = torch.library.opcheck(operator, opcheck_arguments(channels_last)[name])
    assert set(verdicts.values()) == {"SUCCESS"}


def test_compile_with_dynamic_shapes():
    torch.compiler.reset()
    compiled = torch.compile(Model(), fullgraph=True, dynamic=True, backend="aot_eager")
    with_gradient(compiled, image())
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_follows_sizes(compiled)


def test_export_with_a_dynamic_height():
    shapes = ({2: torch.export.Dim.DYNAMIC},)
    file = io.BytesIO()
    torch.export.save(torch.export.export(Model(), (image(),), dynamic_shapes=shapes), file)
    loaded = torch.export.load(file)
    assert "poolkit.max_unpool" in str(loaded.graph)
    assert_follows_sizes(loaded.module())


def test_fx():
    assert_follows_sizes(torch.fx.symbolic_trace(Model()))


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_jit_trace():
    assert_follows_sizes(torch.jit.trace(Model(), image()))

    def mean(x):
        return pt.avg_pool2d(x, x.shape[2:], divisor_override=x.shape[2])

    x = image(11)
    assert_identical(torch.jit.trace(mean, image())(x), mean(x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    x, y = (tensor.requires_grad_() for tensor in image().expand(2, -1, -1, -1, -1).clone())
    checkpoint(Model(), x, use_reentrant=reentrant).square().sum().backward()
    Model()(y).square().sum().backward()
    assert_identical(x.grad, y.grad)
