"""Tensors in poolkit's plain functions, and the CUDA plumbing, against stand-ins for a GPU."""

import contextlib
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch_support import BOXES, assert_identical, channels_last

import poolkit
import poolkit.torch as pt
from poolkit import _native, _tensors


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_come_back_as_tensors(dtype):
    x = channels_last(torch.randn(2, 3, 6, 6).to(dtype))
    expected = torch.nn.functional.max_pool2d(x, 2, return_indices=True)
    assert_identical(poolkit.max_pool2d(x, 2, return_indices=True), expected)
    assert_identical(poolkit.roi_align(x, BOXES.numpy(), 2), pt.roi_align(x, BOXES, 2))
    assert isinstance(poolkit.roi_align(x.float().numpy(), BOXES, 2), np.ndarray)


def test_bfloat16_crosses_dlpack_both_ways():
    x = torch.randn(1, 2, 4).bfloat16()

    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

        def __array_namespace__(self):
            return torch

    assert_identical(poolkit.max_pool1d(Foreign(), 2), torch.max_pool1d(x, 2))


def test_a_tensor_that_requires_grad_is_pointed_to_poolkit_torch():
    x = torch.ones(1, 1, 2, requires_grad=True)
    with pytest.raises(TypeError, match=r"x requires grad.*poolkit\.torch"):
        poolkit.max_pool1d(x, 2)
    with torch.no_grad():
        assert poolkit.max_pool1d(x, 2).item() == 1


@pytest.mark.parametrize("pool", [poolkit.max_pool1d, pt.max_pool1d])
def test_a_lazily_negated_view_is_read_as_its_values(pool):
    x = torch.complex(torch.zeros(1, 2), torch.tensor([[1.0, 2]])).conj().imag
    assert pool(x, 2).item() == -1


def test_autograd_learns_of_a_write_to_out():
    weight, out = torch.ones(1, 1, requires_grad=True), torch.ones(1, 1)
    loss = (weight * out).sum()
    poolkit.max_pool1d(torch.zeros(1, 2), 2, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x.to("meta"), "x is on meta"),
        (lambda x: x.to_sparse(), "x is a sparse"),
        (lambda x: FakeTensorMode().from_tensor(x), "x is a FakeTensor"),
        (lambda x: x.to(torch.int16), "x has type int16"),
    ],
)
def test_tensors_without_plain_memory_are_refused(make, message):
    with pytest.raises(TypeError, match=message):
        poolkit.max_pool1d(make(torch.ones(1, 2)), 2)


def test_a_result_too_large_for_memory():
    with pytest.raises(MemoryError):
        poolkit.max_pool1d(torch.ones(1).expand(1 << 20, 1 << 20, 1 << 14), 1)


def test_modes_and_subclasses_see_the_operator():
    seen = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    class Subclass(torch.Tensor):
        pass

    x = torch.ones(1, 2)
    with Watching():
        pt.max_pool1d(x, 2)
    assert seen == [torch.ops.poolkit.max_pool.default]
    assert type(pt.max_pool1d(x.as_subclass(Subclass), 2)) is Subclass


def test_plain_inference_skips_the_dispatcher(monkeypatch):
    from poolkit.torch._max_pool_ops import max_pool

    monkeypatch.setattr(max_pool, "_overload", None)
    for mode in (contextlib.nullcontext, torch.no_grad, torch.inference_mode):
        with mode():
            assert pt.max_pool1d(torch.ones(1, 2), 2).item() == 1


def test_remembered_plans_tell_problems_apart(launches):
    x, target = torch.randn(2, 4, 4, 4), poolkit.simd_target()
    for view in (x, x.transpose(2, 3), channels_last(x), x.half(), x[:1], x):
        for stride in (1, 2):
            assert_identical(pt.max_pool2d(view, 2, stride), torch.max_pool2d(view, 2, stride))
    poolkit.set_simd_target("none")
    try:
        pt.max_pool2d(x, 2, 2)
    finally:
        poolkit.set_simd_target(target)
    assert launches.index("reference") == len(launches) - 1


def test_options_held_in_tensors_count_by_value():
    x = torch.randn(2, 3, 12, 12)
    for number in (1, 3):
        held, flag = torch.tensor(number), torch.tensor(number > 1)
        expected = poolkit.roi_align(x, BOXES, number, number, number, number > 1)
        assert_identical(pt.roi_align(x, BOXES, held, held, held, flag), expected)
        assert_identical(
            pt.roi_align(x, BOXES, 2, 1, held), poolkit.roi_align(x, BOXES, 2, 1, number)
        )
        assert_identical(pt.roi_pool(x, BOXES, 2, held), poolkit.roi_pool(x, BOXES, 2, number))
        assert_identical(
            pt.max_pool2d(x, 4, held, 0, 1, flag), torch.max_pool2d(x, 4, number, 0, 1, number > 1)
        )
    with pytest.raises(TypeError, match="sampling_ratio is 3"):
        pt.roi_align(x, BOXES, 2, 1, 3.0)


def test_a_view_is_not_copied_for_the_reference():
    with torch.profiler.profile() as profile:
        pt.max_pool1d(torch.zeros(2, 8, dtype=torch.int32)[:, ::2], 2)
    names = {event.name for event in profile.events()}
    assert "poolkit::max_pool" in names and "aten::copy_" not in names


def test_second_derivatives_skip_padding_and_bad_boxes():
    from poolkit.torch._roi_ops import _pick_maxima

    taps = torch.tensor([[0, 1, 2]], dtype=torch.uint8)  # Padding, a cell, padding.
    grad = torch.ones(1, 3, requires_grad=True)
    window = [3], [1], [1], [1], False
    spread = torch.ops.poolkit.max_pool_backward(grad, [1, 3], False, taps, True, *window)
    assert spread.tolist() == torch.autograd.grad(spread.sum(), grad)[0].tolist() == [[0, 1, 0]]

    bad_box, no_cell = torch.tensor([[7.0, 0, 0, 1, 1]]), torch.full((1, 1, 1, 1), -1)
    assert _pick_maxima(torch.ones(1, 1, 2, 2), bad_box, no_cell).item() == 0


def test_remembered_plans_keep_no_tensor():
    x = torch.randn(1, 3, 5, 7)
    watched = weakref.ref(x), weakref.ref(pt.max_pool2d(x, 5))
    del x
    assert [reference() for reference in watched] == [None, None]


@pytest.mark.parametrize("pool", [poolkit.max_pool1d, pt.max_pool1d])
def test_only_large_results_ask_for_huge_pages(pool, monkeypatch):
    advised, advise = [], _tensors.advise_huge_pages
    monkeypatch.setattr(
        _tensors, "advise_huge_pages", lambda *span: advised.append(span) or advise(*span)
    )
    _, large = pool(torch.ones(16, 16), 1), pool(torch.ones(1024, 1024), 1)
    assert advised == [(large.data_ptr(), large.nbytes)]


def test_cuda_tensors_are_planned_for_cuda_or_get_the_librarys_message():
    with FakeTensorMode():
        x, boxes = torch.empty(2, 3, 8, 8, device="cuda"), torch.empty(4, 5, device="cuda")
        assert pt.roi_align(pt.max_pool2d(x, 2), boxes, 2).device == x.device
    descs = [_tensors.describe("x", x), _tensors.describe("boxes", boxes)]
    planner = _native.RoiPool(2, 2, 1, 1, False).plan
    if poolkit.has_cuda():
        assert planner(descs, [], _native.Implementation.tuned).kernel_name.startswith("cuda")
    else:
        with pytest.raises(RuntimeError, match="built without CUDA"):
            planner(descs, [], _native.Implementation.tuned)


def test_a_cuda_launch_uses_the_tensors_device_its_stream_and_its_allocator(monkeypatch):
    current, runs, workspace = [0], [], torch.empty(96, dtype=torch.uint8)

    @contextlib.contextmanager
    def device(chosen):
        current.append(chosen.index)
        yield
        current.pop()

    def current_stream():
        return types.SimpleNamespace(cuda_stream=100 + current[-1])

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.cuda, "current_stream", current_stream)
    plan = types.SimpleNamespace(
        workspace_size=lambda executor: 96, run=lambda *given: runs.append((current[-1], *given))
    )
    tensor = types.SimpleNamespace(
        is_cuda=True, device=torch.device("cuda:3"), new_empty=lambda size, dtype: workspace
    )
    _tensors.launch(plan, [1, 2], "executor", tensor)
    assert runs == [(3, [1, 2], workspace.data_ptr(), 96, "executor", 103)]


def test_each_thread_has_its_own_small_workspace():
    used = []
    plan = types.SimpleNamespace(
        workspace_size=lambda executor: 96, run=lambda _, workspace, *rest: used.append(workspace)
    )
    with ThreadPoolExecutor(1) as other:
        for _ in range(2):
            _tensors.launch(plan, [], "executor", torch.empty(1))
            other.submit(_tensors.launch, plan, [], "executor", torch.empty(1)).result()
    assert used[0] == used[2] != used[1] == used[3]


def test_tensors_on_two_gpus_are_refused():
    with FakeTensorMode():
        tensors = [torch.empty(1, device="cuda:0"), None, torch.empty(1, device="cuda:1")]
    with pytest.raises(TypeError, match="cuda:0 and cuda:1"):
        _tensors.check_one_gpu(tensors)
