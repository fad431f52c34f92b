"""The forms of arguments, also where a tracer computes them, and the types of errors."""

import io
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx
from torch_support import assert_identical

import poolkit
import poolkit.torch as pt

X = torch.randn(3, 2, 8, 12, generator=torch.Generator().manual_seed(0))
ROWS = torch.tensor([[0, 1, 2, 7, 6], [2, 0, 0, 5.5, 7], [2, 3, 1, 11, 4]])
PER_IMAGE = [ROWS[:1, 1:], ROWS[:0, 1:], ROWS[1:, 1:]]

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript"
)


@pytest.mark.parametrize(
    "boxes",
    [
        ROWS.numpy(),
        ROWS.tolist(),
        list(ROWS),
        PER_IMAGE,
        tuple(image.bfloat16() for image in PER_IMAGE),
        [image.numpy() for image in PER_IMAGE],
        [image.tolist() for image in PER_IMAGE],
        [PER_IMAGE[0].numpy(), [], PER_IMAGE[2]],
    ],
)
def test_every_roi_function_takes_every_form_of_boxes(boxes):
    for pool in [
        lambda boxes: pt.roi_align(X, boxes, 2),
        lambda boxes: pt.roi_pool(X, boxes, 2),
        lambda boxes: pt.multilevel_roi_align([X, -X], boxes, 2, [1, 0.5], canonical_size=40),
        lambda boxes: pt.MultiScaleRoIAlign(["x"], 2, 2)({"x": X}, boxes, [(8, 12)]),
        lambda boxes: poolkit.roi_align(X, boxes, 2),
        lambda boxes: torch.from_numpy(poolkit.roi_pool(X.numpy(), boxes, 2)),
        lambda boxes: poolkit.cann.roi_align(X, boxes, 2, 2, 1),
    ]:
        assert_identical(pool(boxes), pool(ROWS))


def sized_by_the_input(x, boxes):
    height, width = x.size(2), x.size(3)
    return [
        pt.max_pool2d(x, x.size()[2:]),
        pt.max_pool2d(x, (height // 2, 3), width // 4, height // 8, (1, width // 8)),
        pt.max_pool1d(x[0], width // 2, return_indices=True)[1],
        pt.max_pool3d(x, (1, height, 2)),
        pt.roi_align(x, boxes, (height // 4, 2), height / 16, height // 4),
        pt.roi_pool(x, boxes, width // 4, height / 16),
        pt.multilevel_roi_align([x, -x], boxes, height // 4, [height / 8, height / 16]),
        pt.roi_align_rotated(x, [[0, 5, 4, 6, 3, 30]], height // 4, height / 16),
        pt.roi_align3d(x[None], [[0, 1, 1, 0, 6, 5, 2]], (2, height // 4, 2), (1, height / 16, 1)),
    ]


def saved_and_loaded(function):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(function, (X, PER_IMAGE), strict=False), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "trace",
    [
        pytest.param(saved_and_loaded, marks=needs_torchscript),
        torch.fx.symbolic_trace,
        lambda function: torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True),
    ],
    ids=["jit", "fx", "compile"],
)
def test_options_that_come_from_sizes_follow_later_inputs(trace):
    torch.compiler.reset()
    traced = trace(sized_by_the_input)
    for x in (X, torch.randn(3, 2, 16, 20)):
        assert_identical(traced(x, PER_IMAGE), sized_by_the_input(x, PER_IMAGE))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
def test_integers_are_pooled_exactly(dtype):
    x = torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, (2, 3, 6, 7), dtype=dtype)
    for with_indices in (False, True):
        window = 3, 2, 1, 1, True, with_indices
        for name in ("max_pool2d", "max_pool3d"):
            expected = getattr(F, name)(x, *window)
            assert_identical(getattr(pt, name)(x, *window), expected)
            assert_identical(getattr(poolkit, name)(x, *window), expected)
            with pt.accelerate():
                assert_identical(getattr(F, name)(x, *window), expected)


@pytest.mark.skipif(not hasattr(torch, "quantize_per_tensor"), reason="no quantized tensors")
def test_quantized_tensors_are_max_pooled_and_otherwise_refused():
    for dtype in (torch.quint8, torch.qint8):
        x = torch.quantize_per_tensor(X, 0.05, 9, dtype)
        assert torch.equal(pt.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 3, 2, 1))
    for call in (
        lambda: pt.max_pool2d(x, 2, return_indices=True),
        lambda: pt.roi_align(x, ROWS, 2),
        lambda: poolkit.max_pool2d(x, 2),
    ):
        with pytest.raises(TypeError, match="has type qint8"):
            call()


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (ValueError, lambda: pt.max_pool2d(X, 13)),
        (ValueError, lambda: pt.max_pool2d(X.to("meta"), 13)),
        (ValueError, lambda: pt.max_pool2d(X.clone().requires_grad_(), 0)),
        (ValueError, lambda: pt.MaxPool1d((2, 2))(X[0])),
        (ValueError, lambda: torch.ops.poolkit.roi_pool(X[:1], ROWS, [2, 2], 1.0)),
        (ValueError, lambda: pt.roi_align(X, [[0, 1], [2]], 2)),
        (ValueError, lambda: pt.roi_align(X, [ROWS], 2)),
        (ValueError, lambda: pt.multilevel_roi_align([], ROWS, 2, [])),
        (ValueError, lambda: pt.MultiScaleRoIAlign(["x"], 2, 2)({"x": X}, ROWS.T, [(8, 8)])),
        (ValueError, lambda: pt.MultiScaleRoIAlign(["x"], 2, 2)({"x": X}, ROWS, [(8, 0)])),
        (TypeError, lambda: pt.max_pool2d(X, 2.0)),
        (TypeError, lambda: pt.max_pool2d(X > 0, 2)),
        (TypeError, lambda: pt.roi_align(X, ROWS, 2, None)),
        (TypeError, lambda: pt.roi_align(X, None, 2)),
        (TypeError, lambda: pt.multilevel_roi_align([X], ROWS, 2, 1.0)),
    ],
)
def test_errors_are_also_runtime_errors(kind, call):
    with pytest.raises(kind) as caught:
        call()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), RuntimeError)


def plain_functions(x):
    pooled, indices = poolkit.roi_pool(x + 1, PER_IMAGE, 2, return_indices=True)
    return [
        poolkit.roi_align(x + 1, ROWS, 3) * 2,
        poolkit.roi_pool_backward(pooled * 2, ROWS, indices, x.shape),
        poolkit.multilevel_roi_align([x, x.sin()], ROWS, 2, [1, 0.5]),
        poolkit.reference.max_pool2d(x, x.shape[2:]),
        poolkit.cann.max_pool(x, [2]),
        torch.from_numpy(poolkit.max_pool3d(np.abs(x.numpy()), 2)),
        x * poolkit.explain(poolkit.max_pool2d, x, 2).output_shape[2],
    ]


def test_torch_compile_does_not_look_into_plain_functions(monkeypatch):
    def launch(*arguments, original=poolkit._tensors.launch):
        assert not torch.compiler.is_compiling()
        original(*arguments)

    monkeypatch.setattr(poolkit._tensors, "launch", launch)
    torch.compiler.reset()
    compiled = torch.compile(plain_functions, backend="eager")
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        for x in (X, torch.randn(3, 2, 16, 20)):
            assert_identical(compiled(x), plain_functions(x))


@pytest.mark.parametrize(
    "trace",
    [
        pytest.param(lambda function: torch.jit.trace(function, X), marks=needs_torchscript),
        lambda function: make_fx(function)(X),
        lambda function: torch.vmap(function)(X),
        lambda function: torch.func.functionalize(function)(X),
        lambda function: torch.compile(function, backend="eager", fullgraph=True)(X),
    ],
)
def test_a_trace_that_would_miss_a_plain_function_is_refused(trace):
    torch.compiler.reset()
    with pytest.raises(RuntimeError, match=r"poolkit\.torch"):
        trace(lambda x: poolkit.max_pool2d(x, 2))


def test_a_plain_function_does_not_drop_a_tangent():
    with torch.autograd.forward_ad.dual_level(), pytest.raises(TypeError, match="x requires grad"):
        poolkit.max_pool2d(torch.autograd.forward_ad.make_dual(X, X), 2)
