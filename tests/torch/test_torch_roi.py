"""poolkit.torch's ROI operators against torchvision's."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch_support import BOXES, assert_identical, channels_last, random_boxes, with_gradient
from torchvision import ops as tv

import poolkit.torch as pt

LAYOUTS = [torch.Tensor.contiguous, channels_last]
NAMES = ["0", "1", "2", "3"]


def pyramid(height, width, channels=5):
    return {
        name: torch.randn(2, channels, -(-height // (4 << i)), -(-width // (4 << i)))
        for i, name in enumerate([*NAMES, "pool"])
    }


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("boxes", [BOXES, [BOXES[:1, 1:], BOXES[1:, 1:]]], ids=["rows", "list"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("roi_align", {"output_size": 3}),
        ("roi_align", {"output_size": (2, 5), "spatial_scale": 0.7, "sampling_ratio": 2}),
        ("roi_align", {"output_size": [4, 1], "aligned": True}),
        ("roi_pool", {"output_size": (3, 2), "spatial_scale": 0.7}),
    ],
)
def test_values_and_gradients(name, options, boxes, layout):
    x = layout(torch.randn(2, 19, 12, 10))
    values, gradient = with_gradient(getattr(pt, name), x, boxes, **options)
    expected = with_gradient(getattr(tv, name), x, boxes, **options)
    assert_identical(values, expected[0])
    assert_identical(getattr(pt, name)(input=x, boxes=boxes, **options), expected[0])
    torch.testing.assert_close(gradient, layout(expected[1]), check_stride=True)


@pytest.mark.parametrize(
    ("name", "arguments"), [("RoIAlign", (3, 0.5, 2, True)), ("RoIPool", (3, 0.5))]
)
def test_modules(name, arguments):
    ours, theirs = getattr(pt, name)(*arguments), getattr(tv, name)(*arguments)
    x = torch.randn(2, 3, 8, 8)
    assert_identical(ours(x, rois=BOXES), theirs(x, rois=BOXES))
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize(
    "pool",
    [
        lambda x: pt.roi_align(x, BOXES, (2, 3), 0.5),
        lambda x: pt.roi_pool(x, BOXES, (2, 3), 0.5),
        lambda x: pt.multilevel_roi_align(
            [x, x[:, :, ::2].sin(), x.detach() * 0], BOXES, 2, [0.5, 0.25, 0.01], canonical_size=32
        ),
    ],
    ids=["roi_align", "roi_pool", "multilevel_roi_align"],
)
def test_derivatives_in_both_modes_and_of_second_order(pool):
    x = torch.randn(2, 2, 5, 4, dtype=torch.float64, requires_grad=True)
    assert gradcheck(pool, x, check_forward_ad=True)
    assert gradgradcheck(pool, x, check_fwd_over_rev=True, fast_mode=True)
    assert_identical(
        torch.func.grad(lambda x: pool(x).sum())(x), *torch.autograd.grad(pool(x).sum(), x)
    )


@pytest.mark.parametrize("pool", [pt.roi_align, pt.roi_pool])
@pytest.mark.parametrize("boxes", [[], [torch.empty(0, 4)] * 2, torch.empty(0, 5)])
def test_no_boxes(pool, boxes):
    values, gradient = with_gradient(pool, torch.randn(2, 3, 4, 4), boxes, 2)
    assert values.shape == (0, 3, 2, 2)
    assert_identical(gradient, torch.zeros(2, 3, 4, 4))


def test_a_list_of_bfloat16_boxes_counts_images_beyond_256():
    x = torch.arange(260.0).view(-1, 1, 1, 1)
    assert_identical(pt.roi_pool(x, [torch.zeros(1, 4, dtype=torch.bfloat16)] * 260, 1), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_keeps_float32_boxes(dtype):
    x, boxes = torch.randn(2, 3, 12, 10).to(dtype), BOXES * torch.tensor([1, *[171.3] * 4])
    with torch.autocast("cpu", dtype):
        assert_identical(*(ops.roi_align(x, boxes, 3, 1 / 171) for ops in (pt, tv)))


@pytest.mark.parametrize("names", [NAMES, ["2"], ["0", "1"]])
def test_multi_scale_roi_align(names):
    features = {name: x.requires_grad_() for name, x in pyramid(500, 600).items()}
    # Squares at the levels' edges, where roundings of the FPN rule differ.
    sides = torch.tensor([112, 224, 448.0])[:, None] - torch.tensor([0, 1e-4, 3e-4, 1e-2])
    edges = sides.view(-1, 1) * torch.tensor([0, 0, 1, 1])
    boxes, shapes = [random_boxes(40, 900), edges], [(500, 480), (410, 600)]
    actual, expected = (
        ops.MultiScaleRoIAlign(names, 3, 2)(features, boxes, shapes) for ops in (pt, tv)
    )
    assert_identical(actual, expected)
    used, weights = [features[name] for name in names], torch.randn_like(actual)
    torch.testing.assert_close(*(torch.autograd.grad(y, used, weights) for y in (actual, expected)))


def test_multi_scale_roi_align_remembers_nothing():
    module, boxes = pt.MultiScaleRoIAlign(NAMES, 2, 2), [random_boxes(20, 640)] * 2
    module(pyramid(32, 640), boxes, [(20, 640)] * 2)
    second = pyramid(640, 640), boxes, [(640, 640)] * 2
    assert_identical(module(*second), tv.MultiScaleRoIAlign(NAMES, 2, 2)(*second))


def test_multi_scale_roi_align_with_given_scales_and_mixed_types():
    features, boxes = pyramid(32, 640), [random_boxes(20, 640)] * 2
    features["0"] = features["0"].bfloat16()
    module = pt.MultiScaleRoIAlign(NAMES, 2, 2, spatial_scales=[1 / 4, 1 / 8, 1 / 16, 1 / 32])
    with torch.autocast("cpu"):
        expected = tv.MultiScaleRoIAlign(NAMES, 2, 2)(features, boxes, [(32, 640)] * 2)
        assert_identical(module(features, boxes, [(20, 640)] * 2), expected)


def test_gradients_repeat_on_any_number_of_pytorchs_threads():
    x, boxes = torch.randn(1, 96, 40, 40), [random_boxes(200, 40)]
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            torch.set_num_threads(count)
            results.append(with_gradient(pt.roi_align, x, boxes, 7))
    finally:
        torch.set_num_threads(threads)
    assert_identical(results[1:], results[:1] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: pt.roi_align(x[:1], BOXES, 2), "boxes row 0 has batch index 1"),
        (lambda x: pt.roi_pool(x, [BOXES], 2), r"boxes\[0\] has shape \[4, 5\]"),
        (lambda x: pt.roi_pool(x.requires_grad_()[0], BOXES, 2), "have 4 axes"),
        (lambda x: pt.roi_align(x.to("meta"), BOXES.to("meta"), 0), "output_size"),
        (lambda x: pt.multilevel_roi_align([], BOXES, 2, []), "features is empty"),
        (lambda x: pt.MultiScaleRoIAlign(["a"], 2, 2)({"b": x}, BOXES, [(8, 8)]), "x has the keys"),
        (
            lambda x: pt.MultiScaleRoIAlign(["a"], 2, 2)({"a": x}, BOXES, []),
            "image_shapes is empty",
        ),
        (lambda x: pt.MultiScaleRoIAlign(["a"], 2, 2)({"a": x}, BOXES, [(0, 8)]), "be positive"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(2, 1, 4, 4))


def test_an_image_of_bytes_gives_the_crops_of_its_floats():
    image = channels_last(torch.randint(0, 256, (2, 3, 20, 24), dtype=torch.uint8))
    expected = tv.roi_align(image.float(), BOXES, 5, sampling_ratio=2)
    compiled = torch.compile(pt.roi_align, backend="aot_eager", fullgraph=True)
    for crop in (pt.roi_align, compiled):
        assert_identical(crop(image, BOXES, 5, sampling_ratio=2), expected)
