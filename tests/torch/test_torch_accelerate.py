"""accelerate() changes which kernels run, and nothing that a model can see."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch_support import (
    BOXES,
    assert_identical,
    before_and_under,
    channels_last,
    outcome,
    with_gradient,
)
from torchvision import ops as tv

import poolkit
from poolkit.torch import MaxPool2d, accelerate

X = torch.randn(2, 5, 12, 10, generator=torch.Generator().manual_seed(0))
VOLUME = X.view(2, 5, 4, 5, 6)


@pytest.mark.parametrize("return_indices", [False, True])
@pytest.mark.parametrize(
    ("pool", "x"),
    [
        (F.max_pool1d, X[0]),
        (F.max_pool1d, X[0, 0]),
        (F.max_pool2d, X),
        (F.max_pool2d, X[0].half()),
        (F.max_pool2d, channels_last(X).bfloat16()),
        (F.max_pool2d, channels_last(X)[0].unsqueeze(0)),
        (F.max_pool2d, channels_last(X)[:, 1:, ::2]),
        (F.max_pool3d, VOLUME),
        (F.max_pool3d, channels_last(VOLUME)),
    ],
)
def test_max_pooling(pool, x, return_indices, launches):
    window = 3, 2, 1, 1, True, return_indices
    assert_identical(*before_and_under(lambda: with_gradient(pool, x, *window)))
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert_identical(*before_and_under(lambda: pool(x.clone(), *window)))
    assert len(launches) == 4 and "reference" not in launches


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8])
@pytest.mark.parametrize(
    ("pool", "x"), [(F.max_pool2d, X), (F.max_pool2d, channels_last(X)), (F.max_pool3d, VOLUME)]
)
def test_max_pooling_of_bytes(pool, x, dtype, launches):
    x = (x * 40).long().to(dtype)
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            assert_identical(*before_and_under(lambda: pool(x, 3, 2, 1, 1, True)))
    assert len(launches) == 2 and "reference" not in launches


@pytest.mark.parametrize("x", [X, channels_last(X)])
@pytest.mark.parametrize("pool", [tv.roi_align, tv.roi_pool])
def test_roi_operators(pool, x, launches):
    actual, expected = before_and_under(lambda: with_gradient(pool, x, BOXES, (2, 3), 0.7))
    assert_identical(actual[0], expected[0])
    torch.testing.assert_close(actual[1], expected[1], check_stride=True)
    assert len(launches) == 2 and "reference" not in launches


def test_training_saves_one_byte_per_output():
    saved = []
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t)
    with accelerate(), hooks:
        y = torch.nn.MaxPool2d(2)(X.clone().requires_grad_())
    assert [t.nbytes for t in saved] == [y.numel()]


@pytest.mark.parametrize(
    "call",
    [
        lambda: with_gradient(F.max_pool2d, X.double(), 2),
        lambda: F.max_pool2d((X * 9).long(), 2),
        lambda: F.max_pool2d((X * 9).to(torch.int8), 2, return_indices=True),
        lambda: F.max_pool2d(X.to_mkldnn(), 2).to_dense(),
        lambda: F.max_pool2d(X.to("meta"), 2),
        lambda: F.max_pool2d(X[:0], 2),
        lambda: F.max_pool2d(X[:, :, :1], (2, 1), 1, (1, 0), (2, 1), return_indices=True),
        lambda: with_gradient(tv.roi_align, X.double(), BOXES.double(), 2),
        lambda: tv.roi_pool(X, BOXES[:0], 2),
        lambda: with_gradient(tv.roi_align, X, torch.tensor([[0, 0, 0, 1e9, 1e9]]), 2, 1, 2),
    ],
)
def test_the_rest_goes_to_the_original(call, launches):
    assert_identical(*before_and_under(call))
    assert launches == []


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.max_pool2d(X, 3, 1, 2),
        lambda: F.max_pool2d(X, 3, 1, 2, 2),
        lambda: F.max_pool2d(X, 13),
        lambda: F.max_pool2d(X, 0),
        lambda: F.max_pool2d(X, 2, 0),
        lambda: F.max_pool2d(X, 2, 2, ()),
        lambda: F.max_pool2d(X, (2, 2, 2)),
        lambda: F.max_pool2d(X[0, 0], 2),
        lambda: F.max_pool2d(X[:, :0], 2),
        lambda: F.max_pool2d(X > 0, 2),
        lambda: F.max_pool1d(X, 2),
        lambda: F.max_pool1d(X[0].to(torch.int8), 2),
        lambda: F.max_pool3d(VOLUME, (2, 2), return_indices=True),
        lambda: tv.roi_align(X, BOXES.double(), 2),
        lambda: tv.roi_pool(X.half(), BOXES, 2),
    ],
)
def test_errors_are_the_originals(call):
    actual, expected = before_and_under(lambda: outcome(call))
    assert isinstance(expected[1], str)
    assert actual == expected


def test_a_box_that_torchvision_would_read_outside_for_is_refused():
    with accelerate(), pytest.raises(ValueError, match="boxes row 0 has batch index 1") as caught:
        tv.roi_align(X[:1], BOXES, 2)
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize(
    "run",
    [
        lambda pool: torch.vmap(torch.func.grad(lambda x: pool(x).square().sum()))(X),
        lambda pool: torch.func.jvp(pool, (X,), (X.flip(0),)),
        lambda pool: torch.autograd.functional.hvp(lambda x: pool(x).pow(3).sum(), X, X)[1],
        lambda pool: with_gradient(torch.compile(pool, fullgraph=True, backend="aot_eager"), X),
        lambda pool: torch.autocast("cpu")(F.max_pool3d)(VOLUME.bfloat16(), 2),
    ],
)
def test_transforms_still_work(run):
    torch.compiler.reset()
    with accelerate():
        actual = run(torch.nn.MaxPool2d(2))
    assert_identical(actual, run(torch.nn.MaxPool2d(2)))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_torch_compile_does_not_look_into_the_kernels(mode, launches):
    @torch.compiler.disable(recursive=False)
    def pool(x):  # It runs eagerly, but whatever it calls in Python is offered to the compiler.
        return torch.max_pool2d(x, 2)

    def frames_compiled():
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
        with mode():
            torch.compile(lambda x: pool(x), backend="eager")(X)
        return torch._dynamo.utils.counters["frames"]["total"]

    actual, expected = before_and_under(frames_compiled)
    assert actual == expected and len(launches) == 1


def test_exported_graphs_do_not_depend_on_poolkit():
    with accelerate():
        program = torch.export.export(torch.nn.MaxPool2d(2), (X,)).run_decompositions()
    assert "aten.max_pool2d" in str(program.graph) and "poolkit." not in str(program.graph)
    assert_identical(*(with_gradient(f, X) for f in (program.module(), torch.nn.MaxPool2d(2))))


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_torchscript(launches):
    pool = torch.nn.MaxPool2d(2)
    with accelerate():
        actual = torch.jit.script(pool)(X)
        assert len(launches) == 1
        original, ours = (torch.jit.trace(module, X) for module in (pool, MaxPool2d(2)))
    assert_identical([actual, ours(-X)], [pool(X), pool(-X)])
    assert "aten::max_pool2d" in str(original.graph) and "poolkit::" not in str(original.graph)


def test_switching(launches):
    def is_on():
        launches.clear()
        F.max_pool2d(X, 2), tv.roi_align(X, BOXES, 2)
        return {0: False, 2: True}[len(launches)]

    assert not is_on()
    accelerate()
    try:
        with accelerate():
            with accelerate(False):
                assert not is_on()
            assert is_on()
        assert is_on()
    finally:
        accelerate(False)
    with pytest.raises(KeyError), accelerate():
        raise KeyError
    assert not is_on()


def test_leaving_restores_the_dispatcher():
    names = ["aten::max_pool3d", "aten::max_pool2d_with_indices", "torchvision::roi_align"]

    def tables():
        return [torch._C._dispatch_dump_table(name) for name in names]

    before = tables()
    with accelerate():
        assert all(now != then for now, then in zip(tables(), before, strict=True))
        y = F.max_pool2d(X.clone().requires_grad_(), 2)
    assert tables() == before
    y.sum().backward()


def test_cuda_is_left_alone_unless_asked_and_built(monkeypatch):
    def cuda_kernel():
        table = torch._C._dispatch_dump_table("aten::max_pool2d_with_indices").splitlines()
        return [line for line in table if line.startswith("CUDA:")]

    original = cuda_kernel()
    for built, asked in [(False, False), (False, True), (True, False), (True, True)]:
        monkeypatch.setattr(poolkit, "has_cuda", lambda built=built: built)
        with accelerate(cuda=asked):
            assert (cuda_kernel() != original) == (built and asked)


def test_mask_rcnn(launches):
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=3,
        min_size=128,
        max_size=160,
        rpn_post_nms_top_n_test=30,
        box_detections_per_img=5,
        box_score_thresh=0,
    ).eval()
    image = torch.rand(3, 128, 160)
    with torch.no_grad():
        actual, expected = before_and_under(lambda: model([image]))
    assert len(expected[0]["masks"]) == 5
    assert_identical(actual, expected)
    # The stem's and the pyramid's max pools, then the box and mask heads on one level or more.
    assert len(launches) >= 4 and "reference" not in launches


def test_s3d(launches):
    model, clip = torchvision.models.video.s3d().features.train(), torch.randn(2, 3, 8, 64, 64)
    # Batch statistics keep random weights from shrinking the activations to nothing.
    with torch.no_grad():
        assert_identical(*before_and_under(lambda: model(clip)))
    pools = sum(isinstance(module, torch.nn.MaxPool3d) for module in model.modules())
    assert len(launches) == pools == 13 and "reference" not in launches
