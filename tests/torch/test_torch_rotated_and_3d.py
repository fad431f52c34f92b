"""Rotated and 3D ROIAlign, alone and inside PyTorch's features."""

import io
import math
import pickle

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical, channels_last, with_gradient

import poolkit
import poolkit.torch as pt

ROTATED = torch.tensor([[1, 5, 6, 9, 4, 0.6], [0, 1, 2.5, 3, 17, -2], [1, 9, 8, 0.5, 1, 40]])
CUBOIDS = torch.tensor([[1, 1, 2, 0, 7, 9, 3], [0, -3, 0, 1, 4, 5, 9], [1, 2, 2, 1, 2.5, 3, 1.5]])
MMCV = {"aligned": False, "radians": True, "clockwise": True}


def rotated(x, boxes, ops=pt):
    return ops.roi_align_rotated(x, boxes, (2, 3), 0.5, 2, **MMCV)


def pyramid(x, boxes, ops=pt):
    maps, rule = [x, x[:, :, ::2] * 2], {"canonical_size": 7, "canonical_level": 2}
    return ops.multilevel_roi_align_rotated(maps, boxes, 2, [0.5, 0.25], radians=True, **rule)


def volume(x, boxes, ops=pt):
    return ops.roi_align3d(x, boxes, (2, 1, 3), (1, 0.5, 0.25), 2, True)


each_operator = pytest.mark.parametrize(
    ("pool", "shape", "boxes"),
    [
        (rotated, (2, 2, 5, 4), ROTATED),
        (pyramid, (2, 2, 5, 4), ROTATED),
        (volume, (2, 2, 3, 4, 2), CUBOIDS),
    ],
    ids=["rotated", "pyramid", "volume"],
)


@each_operator
@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
def test_values_are_the_plain_functions_and_gradients_keep_the_layout(pool, shape, boxes, layout):
    x = layout(torch.randn(shape))
    values, gradient = with_gradient(pool, x, boxes)
    assert_identical(values, pool(x, boxes, poolkit.reference))
    assert gradient.stride() == x.stride()
    assert_identical(pool(x, [boxes[1:2, 1:], boxes[::2, 1:]]), values[[1, 0, 2]])


@each_operator
def test_derivatives_in_both_modes_and_of_second_order(pool, shape, boxes):
    arguments = torch.randn(shape, dtype=torch.float64, requires_grad=True), boxes
    assert gradcheck(pool, arguments, check_forward_ad=True)
    assert gradgradcheck(pool, arguments, check_fwd_over_rev=True, fast_mode=True)


@each_operator
def test_no_boxes(pool, shape, boxes):
    values, gradient = with_gradient(pool, torch.randn(shape), [])
    assert values.shape == (0, *pool(gradient, boxes).shape[1:])
    assert_identical(gradient, torch.zeros(shape))


@each_operator
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_keeps_the_features_type_and_float32_boxes(pool, shape, boxes, dtype):
    x, boxes = torch.randn(shape).to(dtype), boxes * 1.003
    with torch.autocast("cpu", dtype):
        assert_identical(pool(x, boxes), pool(x.float(), boxes).to(dtype))


@each_operator
@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_vmap_over_features_and_over_boxes(pool, shape, boxes, axes):
    def values_and_gradient(x, boxes):
        return pool(x, boxes), torch.func.grad(lambda x: pool(x, boxes).square().sum())(x)

    pairs = list(
        zip([torch.randn(2, *shape), torch.stack([boxes, boxes.flip(0)])], axes, strict=True)
    )
    each = [values_and_gradient(*(both[n * (a == 0)] for both, a in pairs)) for n in (0, 1)]
    mapped = torch.vmap(values_and_gradient, axes)(
        *(both if a == 0 else both[0] for both, a in pairs)
    )
    torch.testing.assert_close(mapped, tuple(map(torch.stack, zip(*each, strict=True))))


@each_operator
def test_gradients_repeat_on_any_number_of_pytorchs_threads(pool, shape, boxes):
    x = torch.randn(2, 70, *[9] * (len(shape) - 2))
    boxes = boxes.repeat(30, 1) + torch.rand(90, boxes.shape[1]) * 0.9
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            torch.set_num_threads(count)
            results.append(with_gradient(pool, x, boxes))
    finally:
        torch.set_num_threads(threads)
    assert_identical(results[1:], results[:1] * 2)


@each_operator
def test_a_bad_box_is_named(pool, shape, boxes):
    boxes = boxes.clone()
    boxes[2, -1] = math.nan
    with pytest.raises(ValueError, match="boxes row 2") as caught:
        pool(torch.zeros(shape), boxes)
    assert isinstance(caught.value, RuntimeError)
    with pytest.raises(ValueError, match="boxes has shape"):
        pool(torch.zeros(shape, device="meta"), boxes[:, 1:].to("meta"))


def test_modules_take_the_arguments_of_detectron2_and_of_mmcv():
    x, box = torch.arange(1.0, 17).view(1, 1, 4, 4), torch.tensor([[0, 2, 2, 2, 2, 90.0]])
    assert pt.RoIAlignRotated((2, 2), 1.0, 1)(x, rois=box).flatten().tolist() == [10, 6, 11, 7]
    box[0, 5] = math.pi / 2
    module = pt.RoIAlignRotated(2, 1.0, 1, False, True, radians=True)
    assert module(x, box).flatten().tolist() == [9.5, 13.5, 8.5, 12.5]
    assert module.output_size == (2, 2)


@pytest.mark.parametrize(
    ("name", "boxes", "options"),
    [
        ("roi_align_rotated", [ROTATED], ([2, 3], 0.5, 2, True, True, False)),
        (
            "multilevel_roi_align_rotated",
            [ROTATED, None],
            ([2, 3], [0.5, 0.25], 2, True, True, False, 7.0, 2),
        ),
        ("roi_align3d", [CUBOIDS], ([2, 1, 3], [1.0, 0.5, 0.25], 2, False)),
    ],
)
def test_opcheck(name, boxes, options):
    shape, levels = [2, 3, *[4] * len(options[0])], len(boxes)
    maps = [channels_last(torch.randn(shape)).requires_grad_() for _ in range(levels)]
    grad = torch.randn(3, 3, *options[0], requires_grad=True)
    for suffix, leading in {
        "": [maps if levels > 1 else maps[0]],
        "_backward": [grad, shape * levels, True],
    }.items():
        operator = getattr(torch.ops.poolkit, name + suffix).default
        verdicts = torch.library.opcheck(operator, (*leading, *boxes, *options))
        assert set(verdicts.values()) == {"SUCCESS"}


class Head(torch.nn.Module):
    """Every operator, on one volume and on its first slice."""

    def __init__(self):
        super().__init__()
        self.rotated = pt.RoIAlignRotated((2, 3), 0.5, 2, **MMCV)
        self.volume = pt.RoIAlign3d(2, (1, 0.5, 0.25), aligned=True)

    def forward(self, x, boxes):
        turned = [boxes[:, :5]]
        results = self.rotated(x[:, :, 0], turned), pyramid(x[:, :, 0], turned)
        return torch.cat([y.flatten() for y in (*results, self.volume(x, [boxes]))])


def inputs(count=7, height=8):
    corners = torch.rand(count, 3) * torch.tensor([9, 9, 2])
    return torch.randn(1, 3, 4, height, 5), torch.cat(
        [corners, corners + 9 * torch.rand(count, 3)], 1
    )


def assert_is_the_head(model, *arguments):
    torch.testing.assert_close(with_gradient(model, *arguments), with_gradient(Head(), *arguments))


def test_compile_with_dynamic_shapes():
    torch.compiler.reset()
    compiled = torch.compile(Head(), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_is_the_head(compiled, *inputs())
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_is_the_head(compiled, *inputs(9, 11))


def test_inductor():
    def model(x, turned, cuboids):
        return rotated(x[:, :, 0], turned), volume(x, cuboids)

    arguments = channels_last(torch.randn(2, 8, 3, 5, 4)), ROTATED, CUBOIDS
    assert_identical(torch.compile(model, fullgraph=True)(*arguments), model(*arguments))


def test_export_with_a_dynamic_box_count_stays_differentiable():
    dynamic, file = (None, {0: torch.export.Dim("K")}), io.BytesIO()
    torch.export.save(torch.export.export(Head(), inputs(), dynamic_shapes=dynamic), file)
    loaded = torch.export.load(file).module()
    for count in (0, 1, 11):
        assert_is_the_head(loaded, *inputs(count))


@pytest.mark.parametrize(
    "host",
    [
        torch.fx.symbolic_trace,
        lambda head: pickle.loads(pickle.dumps(head)),
        lambda head: lambda *arguments: checkpoint(head, *arguments, use_reentrant=False),
        lambda head: lambda *arguments: checkpoint(head, *arguments, use_reentrant=True),
    ],
    ids=["fx", "pickle", "checkpoint", "reentrant"],
)
def test_other_hosts(host):
    (x, boxes), hosted = inputs(), host(Head())
    hosted(x.requires_grad_(), boxes).square().sum().backward()
    torch.testing.assert_close(x.grad, *torch.autograd.grad(Head()(x, boxes).square().sum(), x))
