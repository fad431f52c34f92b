from functools import partial

import pytest
import torch
import torchvision
from peer_problems import assert_same_bits, assert_same_sums, draws, wide

import poolkit


def problem(draw, dtype):
    shape, scale = draw.map_shape(), draw.scale()
    ratio, aligned = draw.choice([-1, 0, 1, 2, 2, 3]), draw.flag()
    boxes = draw.boxes(shape, scale, scale)
    if aligned and ratio <= 0:
        # torchvision raises on a negative number of samples, which one inverted axis gives.
        lopsided = (boxes[:, 3] < boxes[:, 1]) != (boxes[:, 4] < boxes[:, 2])
        boxes[lopsided, 1] = boxes[lopsided, 3]
    return draw.normal(shape, dtype), boxes, draw.bins(), (scale, ratio, aligned)


def torchvision_result(x, boxes, bins, options):
    x = wide(x)
    return torchvision.ops.roi_align(x, boxes.to(x.dtype), bins, *options)


def test_result_is_torchvisions_rounded_once(ops, dtype):
    for draw in draws(200):
        x, boxes, bins, options = problem(draw, dtype)
        expected = torchvision_result(x, boxes, bins, options).to(dtype)
        assert_same_bits(ops.roi_align(x, boxes, bins, *options), expected, draw)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_specified_form_takes_boxes_of_the_features_type(dtype):
    for draw in draws(60):
        x, boxes, bins, options = problem(draw, dtype)
        boxes = boxes.to(dtype)
        boxes[:, 3:] = torch.maximum(boxes[:, 1:3], boxes[:, 3:])
        expected = torchvision_result(x, boxes, bins, options).to(dtype)
        assert_same_bits(poolkit.cann.roi_align(x, boxes, *bins, *options), expected, draw)


def torchvision_gradient(grad, boxes, shape, options):
    scale, ratio, aligned = options
    return torch.ops.torchvision._roi_align_backward(
        grad, boxes.to(grad.dtype), scale, *grad.shape[2:], *shape, ratio, aligned
    )


def test_gradient_is_torchvisions(ops, dtype):
    for draw in draws(80):
        x, boxes, bins, options = problem(draw, dtype)
        grad = draw.normal((len(boxes), x.shape[1], *bins), dtype)
        actual = ops.roi_align_backward(grad, boxes, x.shape, *options, out=torch.empty_like(x))
        golden = partial(torchvision_gradient, boxes=boxes, shape=x.shape, options=options)
        assert_same_sums(actual, golden(wide(grad)), golden(wide(grad).abs()), draw)
