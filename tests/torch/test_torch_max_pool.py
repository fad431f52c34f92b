"""poolkit.torch's max pooling against PyTorch's."""

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import gradcheck, gradgradcheck
from torch.testing._internal.common_methods_invocations import op_db
from torch_support import assert_identical, channels_last, with_gradient

import poolkit.torch as pt


def both(axes):
    return getattr(pt, f"max_pool{axes}d"), getattr(F, f"max_pool{axes}d")


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_opinfo_samples(axes):
    ours, theirs = both(axes)
    (info,) = (op for op in op_db if op.name == f"nn.functional.max_pool{axes}d")
    samples = list(info.sample_inputs("cpu", torch.float32))
    assert samples
    for sample in samples:
        arguments, options = (sample.input, *sample.args), sample.kwargs
        nonempty = sample.input.numel() > 0
        for run in (lambda pool, *a, **k: pool(*a, **k), with_gradient):
            actual, expected = (run(pool, *arguments, **options) for pool in (ours, theirs))
            assert_identical(actual, expected, strides=nonempty)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("axes", [2, 3])
def test_types_in_channels_last_with_special_values(axes, dtype):
    x = torch.randn(2, 19, *[7] * axes)
    x[x > 2.5], x[x < -1] = torch.nan, -torch.inf
    x = channels_last(x.to(dtype))
    actual, expected = (with_gradient(pool, x, 3, 2, 1) for pool in both(axes))
    assert_identical(actual[0], expected[0])
    planar = with_gradient(both(axes)[1], x.contiguous(), 3, 2, 1)
    assert_identical(actual[1], channels_last(planar[1]))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: channels_last(x)[:, 1:, ::2],
        lambda x: channels_last(x[:, :1]),
        lambda x: channels_last(x)[:, :1],
        lambda x: channels_last(x[:, :, :1, :1]),
        lambda x: channels_last(x)[0].unsqueeze(0),
        lambda x: channels_last(x)[0],
        lambda x: x.transpose(2, 3),
        lambda x: x[..., ::2],
        lambda x: x[:, :1].expand(x.shape),
    ],
)
def test_strides_are_pytorchs_for_views_and_axes_of_length_one(view, launches):
    x = view(torch.randn(2, 4, 6, 5))
    expected = F.max_pool2d(x.contiguous() if x.dim() == 3 else x, 2, 1, 1, return_indices=True)
    assert_identical(pt.max_pool2d(x, 2, 1, 1, return_indices=True), expected)
    assert len(launches) == 1 and "reference" not in launches


def test_indices_serve_max_unpool():
    x = torch.randn(2, 3, 6, 8)
    unpooled = [F.max_unpool2d(*pool(x, 2, return_indices=True), 2) for pool in both(2)]
    assert_identical(*unpooled)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_modules(axes):
    ours, theirs = (
        getattr(library, f"MaxPool{axes}d")(3, 2, 1, 2, True, True) for library in (pt, torch.nn)
    )
    x = torch.randn(2, *[8] * axes)
    assert isinstance(ours, type(theirs))
    assert_identical(ours(x), theirs(x))


@pytest.mark.parametrize(("kernel", "size"), [(15, 1), (16, 2)])
def test_only_narrow_indices_are_saved(kernel, size):
    saved = []
    x = torch.randn(1, 2, 20, 20, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        y = pt.max_pool2d(x, kernel, 1)
    assert [(t.shape, t.element_size()) for t in saved] == [(y.shape, size)]
    assert_identical(*(torch.autograd.grad(z.sum(), x) for z in (y, F.max_pool2d(x, kernel, 1))))


def test_inference_computes_no_indices():
    x = torch.randn(1, 2, 4, 4, requires_grad=True)
    with torch.no_grad(), torch.profiler.profile() as profile:
        pt.max_pool2d(x, 2)
    assert {e.name for e in profile.events() if "poolkit" in e.name} == {"poolkit::max_pool"}


@pytest.mark.parametrize(
    ("pool", "shape", "window"),
    [
        (pt.max_pool1d, (2, 7), (3, 2, 1)),
        (pt.max_pool2d, (1, 2, 5, 6), ((2, 3), (1, 2), 1, (2, 1), True)),
        (pt.max_pool2d, (1, 2, 5, 4), (2, 2, 1, 1, False, True)),
        (pt.max_pool3d, (1, 3, 4, 5), ((2, 3, 2), (1, 2, 3), 1)),
    ],
)
def test_derivatives_in_both_modes_and_of_second_order(pool, shape, window):
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: pool(x, *window), x, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(lambda x: pool(x, *window), x, check_fwd_over_rev=True, fast_mode=True)


def test_a_window_with_no_cell_has_no_derivative():
    def pool(x):
        return pt.max_pool2d(x, (2, 1), 1, (1, 0), (2, 1))

    x = torch.randn(1, 4, 1, 2)
    values, gradient = with_gradient(pool, x)
    assert (values == -torch.inf).all()
    assert not gradient.any()
    assert not torch.func.jvp(pool, (x,), (x,))[1].any()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: torch.vmap(f, in_dims=2, out_dims=1),
        lambda f: torch.vmap(torch.vmap(f)),
        lambda f: torch.vmap(torch.func.grad(lambda x: f(x).square().sum())),
        lambda f: lambda x: torch.func.jvp(f, (x[0],), (x[1],)),
        lambda f: lambda x: torch.func.jacrev(f)(x[0, 0]),
        lambda f: lambda x: torch.func.hessian(lambda x: f(x).pow(3).sum())(x[0, 0]),
        lambda f: lambda x: torch.func.functionalize(f)(x[0]),
    ],
)
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_torch_func(transform):
    x = torch.randint(-50, 50, (2, 3, 2, 4, 5)).float()
    actual, expected = (transform(pool(3, 2, 1))(x) for pool in (pt.MaxPool2d, torch.nn.MaxPool2d))
    assert_identical(actual, expected, strides=False)


def test_vmap_with_indices():
    x = torch.randn(3, 2, 4, 9)
    results = [
        torch.vmap(pool, in_dims=1)(x, kernel_size=2, return_indices=True) for pool in both(1)
    ]
    assert_identical(*results, strides=False)


@pytest.mark.parametrize("return_indices", [False, True])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_autocast_gives_pytorchs_types(axes, return_indices):
    x = torch.randn(1, 2, *[4] * axes).bfloat16()
    with torch.autocast("cpu"):
        assert_identical(*(pool(x, 2, return_indices=return_indices) for pool in both(axes)))


def test_the_result_may_be_changed_in_place():
    x = torch.randn(1, 2, 4, 4)
    relu = torch.nn.ReLU(inplace=True)
    models = [torch.nn.Sequential(pool(2), relu) for pool in (pt.MaxPool2d, torch.nn.MaxPool2d)]
    assert_identical(*(with_gradient(model, x) for model in models))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("shape", "dtype", "window", "error", "message"),
    [
        ((1, 1, 4, 4), torch.float32, (5,), ValueError, "kernel_size is"),
        ((1, 1, 4, 4), torch.float32, (2, 0), ValueError, "stride is"),
        ((1, 1, 4, 4), torch.float32, ((2, 2, 2),), ValueError, "kernel_size is"),
        ((1, 1, 4, 4), torch.float32, (2.0,), TypeError, "kernel_size is"),
        ((4, 4), torch.float32, (2,), ValueError, "have 3 or 4 axes"),
        ((1, 1, 4, 4), torch.bool, (2,), TypeError, "input has type bool"),
    ],
)
def test_refusals(device, shape, dtype, window, error, message):
    with pytest.raises(error, match=message):
        pt.max_pool2d(torch.zeros(shape, dtype=dtype, device=device), *window)
