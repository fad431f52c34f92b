"""poolkit.torch's averages, adaptive pools and unpooling against PyTorch's, in eager mode."""

import inspect
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck
from torch.testing._internal.common_methods_invocations import op_db
from torch_support import assert_identical, channels_last, with_gradient

import poolkit.torch as pt

FAMILIES = ["avg_pool", "adaptive_avg_pool", "adaptive_max_pool", "max_unpool"]
each_family = pytest.mark.parametrize("family", FAMILIES)
each_rank = pytest.mark.parametrize("axes", [1, 2, 3])


def pool(library, family, axes):
    """A function of x alone. On whole numbers and even extents, its sums are exact."""
    function = getattr(library, f"{family}{axes}d")

    def unpool(x):
        cells = torch.arange(x.shape[-axes:].numel(), device=x.device).flip(0) * 2
        return function(x, cells.view(x.shape[-axes:]).expand(x.shape), 2)

    def pooled(x):
        return function(x, 2, 1, 1) if family == "avg_pool" else function(x, 2)

    return unpool if family == "max_unpool" else pooled


def both(family, axes):
    return pool(pt, family, axes), pool(F, family, axes)


def whole_numbers(*shape):
    return torch.randint(-50, 50, shape).float()


@each_rank
@each_family
def test_opinfo_samples(family, axes):
    name = f"{family}{axes}d"
    # PyTorch's other samples of unpooling have equal indices, for which its gradient is wrong.
    key = f"nn.functional.{name}", "grad" if family == "max_unpool" else ""
    (info,) = (op for op in op_db if (op.name, op.variant_test_name) == key)
    samples = list(info.sample_inputs("cpu", torch.float64))
    assert samples
    for sample in samples[:: len(samples) // 40 + 1]:
        arguments = sample.input, *sample.args
        results = [with_gradient(getattr(m, name), *arguments, **sample.kwargs) for m in (pt, F)]
        torch.testing.assert_close(*results, rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
@each_rank
@each_family
def test_layouts_are_kept(family, axes, layout, launches):
    x = layout(whole_numbers(2, 3, *[4] * axes))
    actual, expected = (with_gradient(function, x) for function in both(family, axes))
    kept = layout if axes > 1 else torch.Tensor.contiguous
    assert_identical(actual, expected, strides=False)
    assert all(kept(tensor).stride() == tensor.stride() for tensor in actual)
    assert len(launches) == 2 and "reference" not in launches


@pytest.mark.parametrize("view", [lambda x: x[0], lambda x: x[:0], lambda x: x[..., ::2].mT])
@each_family
def test_unbatched_empty_and_strided_input(family, view, launches):
    x = view(whole_numbers(2, 3, 4, 8))
    actual, expected = (with_gradient(function, x) for function in both(family, 2))
    assert_identical(actual, expected, strides=False)
    assert x.numel() == 0 or "reference" not in launches


@pytest.mark.parametrize("size", [(None, 2), (2, None), (None, None), (0, 2)])
@pytest.mark.parametrize("name", ["adaptive_avg_pool2d", "adaptive_max_pool2d"])
def test_output_sizes(name, size):
    x = whole_numbers(2, 3, 4, 8)
    actual, gradient = with_gradient(getattr(pt, name), x, size)
    assert_identical(actual, getattr(F, name)(x, size), strides=False)
    assert gradient.any() == (0 not in size)


@each_rank
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("AvgPool", (2, 3, 1, True, False, 4)),
        ("AvgPool", (2, 3, 1)),
        ("AdaptiveAvgPool", (3,)),
        ("AdaptiveMaxPool", (4, True)),
        ("MaxUnpool", (3, 2, 1)),
    ],
)
def test_modules(name, options, axes):
    options = options[:5] if axes == 1 else options
    ours, theirs = (getattr(library, f"{name}{axes}d")(*options) for library in (pt, torch.nn))
    inputs = [whole_numbers(2, 2, *[6] * axes)]
    if name == "MaxUnpool":
        pooled = getattr(F, f"max_pool{axes}d")(inputs[0], *options, return_indices=True)
        inputs = [*pooled, inputs[0].shape]
    restored = pickle.loads(pickle.dumps(ours))
    assert type(restored) is type(ours) and isinstance(ours, type(theirs))
    assert [*inspect.signature(ours.forward).parameters] == [
        *inspect.signature(theirs.forward).parameters
    ]
    assert_identical(restored(*inputs), theirs(*inputs))


@each_rank
@each_family
def test_derivatives_in_both_modes_and_of_second_order(family, axes):
    x = torch.randn(2, *(3, 2, 3)[:axes], dtype=torch.float64, requires_grad=True)
    function = pool(pt, family, axes)
    assert gradcheck(function, x, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(function, x, check_fwd_over_rev=True, fast_mode=True)


def test_only_the_last_of_equal_indices_gets_a_gradient():
    def round_trip(x):
        return pt.max_unpool1d(*pt.max_pool1d(x, 2, 1, return_indices=True), 2, 1)

    x = torch.tensor([[1.0, 9, 2]], dtype=torch.float64, requires_grad=True)
    assert round_trip(x).tolist() == [[0, 9, 0]]
    assert torch.autograd.grad(round_trip(x).sum(), x)[0].tolist() == [[0, 1, 0]]
    assert gradcheck(round_trip, x, check_forward_ad=True)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: torch.vmap(f, in_dims=2, out_dims=1),
        lambda f: torch.vmap(torch.vmap(f)),
        lambda f: torch.vmap(torch.func.grad(lambda x: f(x).square().sum())),
        lambda f: lambda x: torch.func.hessian(lambda x: f(x).pow(3).sum())(x[0, 0]),
        lambda f: lambda x: torch.func.functionalize(f)(x[0]),
    ],
)
@each_family
@pytest.mark.filterwarnings("ignore:There is a performance drop.*aten")
@pytest.mark.filterwarnings("error:There is a performance drop.*poolkit")
def test_torch_func(family, transform):
    x = whole_numbers(2, 3, 2, 4, 2)
    assert_identical(*(transform(function)(x) for function in both(family, 2)), strides=False)


@each_rank
@each_family
def test_autocast_gives_pytorchs_types(family, axes):
    x = whole_numbers(1, 2, *[4] * axes).bfloat16()
    with torch.autocast("cpu"):
        assert_identical(*(function(x) for function in both(family, axes)))


@each_rank
@each_family
@pytest.mark.parametrize(("built", "namespace"), [(False, "aten"), (True, "poolkit")])
def test_a_gpu_gets_pytorchs_operators_unless_ours_are_built(
    family, axes, built, namespace, monkeypatch
):
    monkeypatch.setattr(pt._operator, "_HAS_CUDA", built)
    with FakeTensorMode():
        x = torch.empty(2, 3, *[4] * axes, device="cuda")
        name = f"{family}{axes}d"
        arguments = (x, x.long(), 2) if family == "max_unpool" else (x, 2)
        recorded = torch.fx.symbolic_trace(
            (lambda x, i: getattr(pt, name)(x, i, 2))
            if family == "max_unpool"
            else (lambda x: getattr(pt, name)(x, 2))
        )
        for call in (lambda: getattr(pt, name)(*arguments), lambda: recorded(*arguments[:-1])):
            with Recorder() as seen:
                result = call()
            assert result.is_cuda and result.shape == getattr(F, name)(*arguments).shape
            assert seen.namespaces - {"prim"} == {namespace}


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.namespaces = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.namespaces.add(operator.namespace)
        return operator(*args, **kwargs or {})


@each_rank
@each_family
def test_what_another_device_gets_has_the_same_results(family, axes, monkeypatch, launches):
    x = whole_numbers(2, 3, *[4] * axes)
    expected = with_gradient(pool(pt, family, axes), x)
    monkeypatch.setattr(pt._operator, "_is_foreign", lambda tensor: True)
    assert_identical(with_gradient(pool(pt, family, axes), x), expected)
    assert len(launches) == 2


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_quantized_averages_are_pytorchs(mode):
    with mode():
        x = torch.quantize_per_tensor(torch.randn(1, 2, 4, 4), 0.1, 9, torch.quint8)
        for ours in (pt.adaptive_avg_pool2d, torch.ops.poolkit.adaptive_avg_pool):
            assert_identical(ours(x, [2, 2]).int_repr(), F.adaptive_avg_pool2d(x, 2).int_repr())


def test_a_divisor_in_a_tensor_is_read_on_every_call():
    x = torch.ones(1, 2, 2)
    assert [pt.avg_pool2d(x, 2, divisor_override=torch.tensor(n)).item() for n in (1, 2)] == [4, 2]


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: pt.avg_pool2d(x, 2, divisor_override=0), ValueError, "divisor_override is 0"),
        (lambda x: pt.avg_pool2d(x, 2, divisor_override=0.5), TypeError, "divisor_override is"),
        (lambda x: pt.avg_pool2d(x, 5), ValueError, "kernel_size is"),
        (lambda x: pt.avg_pool2d(x, 2, 0), ValueError, "stride is"),
        (lambda x: pt.avg_pool2d(x.long(), 2), TypeError, "has type int64"),
        (lambda x: pt.adaptive_avg_pool2d(x, -1), ValueError, "output_size is"),
        (lambda x: pt.adaptive_avg_pool2d(x, (1, 2, 3)), ValueError, "output_size is"),
        (lambda x: pt.adaptive_avg_pool3d(x[0, 0], (None,) * 3), ValueError, "4 or 5 axes"),
        (lambda x: pt.adaptive_max_pool1d(x, 2), ValueError, "2 or 3 axes"),
        (lambda x: pt.adaptive_max_pool2d(x, 2.0), TypeError, "output_size is"),
        (lambda x: pt.max_unpool2d(x, x, 2), TypeError, "indices has type float32"),
        (lambda x: pt.max_unpool2d(x, x[0].long(), 2), ValueError, "indices has shape"),
        (lambda x: pt.max_unpool2d(x, x.long(), 2, 2, 0, [8] * 3), ValueError, "output_size is"),
        (lambda x: pt.max_unpool2d(x, x.long(), 2, 2, 0, (8, None)), TypeError, "output_size"),
    ],
)
def test_refusals(call, error, message, device):
    with pytest.raises(error, match=message) as caught:
        call(torch.zeros(1, 1, 4, 4, device=device))
    assert isinstance(caught.value, RuntimeError)


def test_an_index_outside_the_plane_is_named():
    with pytest.raises(RuntimeError, match=r"indices\[0, 1\] is 4"):
        pt.max_unpool1d(torch.ones(1, 2), torch.tensor([[1, 4]]), 2)
