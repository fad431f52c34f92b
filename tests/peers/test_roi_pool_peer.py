import pytest
import torch
import torchvision
from peer_problems import assert_equal, draws, wide, with_gradient

import poolkit


def problem(draw, dtype):
    shape, scale = draw.map_shape(), draw.scale()
    return draw.features(shape, dtype), draw.boxes(shape, scale, scale), draw.bins(), scale


def torchvision_values_and_indices(x, boxes, bins, scale):
    x = wide(x)
    return torch.ops.torchvision.roi_pool(x, boxes.to(x.dtype), scale, *bins)


def test_values_and_indices_are_torchvisions(ops, dtype):
    for draw in draws(200):
        x, *arguments = problem(draw, dtype)
        values, indices = torchvision_values_and_indices(x, *arguments)
        assert_equal(ops.roi_pool(x, *arguments), values.to(dtype), draw)
        actual = ops.roi_pool(x, *arguments, return_indices=True)
        assert_equal(actual, (values.to(dtype), indices.long()), draw)


def test_bin_edges_are_torchvisions_at_every_width(ops):
    # Edges come from float32 products, which at some widths fall on the far side of an integer.
    (draw,) = draws(1)
    ramps = torch.arange(300.0) * torch.tensor([1.0, -1.0]).view(1, 2, 1, 1)
    boxes = torch.tensor([[0.0, 3, 0, 3 + width, 0] for width in range(290)])
    for count in range(1, 33):
        for x, rows, bins in (
            (ramps, boxes, (1, count)),
            (ramps.mT, boxes[:, [0, 2, 1, 4, 3]], (count, 1)),
        ):
            expected = torchvision.ops.roi_pool(x, rows, bins)
            assert_equal(ops.roi_pool(x, rows, bins), expected, draw)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_separate_scales_are_boxes_scaled_beforehand(dtype):
    for draw in draws(60):
        shape, scale_y, scale_x, bins = draw.map_shape(), draw.scale(), draw.scale(), draw.bins()
        x, boxes = draw.features(shape, dtype), draw.boxes(shape, scale_y, scale_x).to(dtype)
        scaled = boxes.float() * torch.tensor([1, scale_x, scale_y, scale_x, scale_y])
        actual = poolkit.cann.roi_pooling(
            x,
            boxes,
            pooled_h=bins[0],
            pooled_w=bins[1],
            spatial_scale_h=scale_y,
            spatial_scale_w=scale_x,
        )
        assert_equal(actual, torchvision.ops.roi_pool(wide(x), scaled, bins).to(dtype), draw)


def check_gradient(ops, dtype, draw):
    x, boxes, bins, scale = problem(draw, dtype)
    _, grad, expected = with_gradient(
        lambda x: torchvision.ops.roi_pool(x, boxes.to(x.dtype), bins, scale),
        x,
        lambda shape: draw.integers(shape, dtype),
    )
    _, indices = ops.roi_pool(x, boxes, bins, scale, return_indices=True)
    actual = ops.roi_pool_backward(grad, boxes, indices, x.shape, scale, out=torch.empty_like(x))
    assert_equal(actual, expected.to(dtype), draw)


def test_gradient_is_torchvisions(ops, dtype):
    for draw in draws(80):
        check_gradient(ops, dtype, draw)
