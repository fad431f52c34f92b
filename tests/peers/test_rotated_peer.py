"""Rotated ROIAlign against OpenVINO, and against record_rotated.py's detectron2 and mmcv."""

import os
from pathlib import Path

import pytest
import torch
from bench.libraries.openvino import ops as opset
from bench.libraries.openvino import ov
from peer_problems import Draw, assert_same_bits, assert_same_sums, draws
from record_rotated import rotated_boxes

import poolkit.torch

RECORDED = Path(os.environ.get("RECORDED_RESULTS", Path(__file__).with_name("recorded")))


@pytest.fixture(scope="module", params=["detectron2", "mmcv"])
def problems(request):
    recorded = torch.load(RECORDED / f"{request.param}.pt")
    assert any(problem["result"].any() for problem in recorded)
    return [(Draw(seed), problem) for seed, problem in enumerate(recorded)]


def test_results_have_the_recorded_bits(ops, problems):
    for draw, problem in problems:
        maps, boxes, options = problem["maps"], problem["boxes"], problem["options"]
        if len(maps) > 1:
            pooled = ops.multilevel_roi_align_rotated(maps, boxes, **options)
        else:
            pooled = ops.roi_align_rotated(*maps, boxes, **options)
        assert_same_bits(pooled, problem["result"], draw)


def test_the_pytorch_forms_are_replacements_in_training(problems):
    for draw, problem in problems:
        maps = [x.detach().requires_grad_() for x in problem["maps"]]
        boxes, options = problem["boxes"], problem["options"]
        if len(maps) > 1:
            pooled = poolkit.torch.multilevel_roi_align_rotated(maps, boxes, **options)
        else:
            pooled = poolkit.torch.RoIAlignRotated(**options)(*maps, boxes)
        assert_same_bits(pooled, problem["result"], draw)
        gradients = torch.autograd.grad(pooled, maps, problem["grad"])
        for sums in zip(gradients, problem["gradients"], problem["magnitudes"], strict=True):
            assert_same_sums(*sums, draw)


def test_result_is_openvinos_within_rounding(ops):
    core = ov.Core()
    for draw in draws(12):
        x, bins, scale = draw.normal((2, 2, 11, 14), torch.float32), draw.bins(), draw.scale()
        ratio, clockwise, boxes = draw.randint(0, 3), draw.flag(), rotated_boxes(draw, x.shape)
        # Off the cells' edges, where a sample that rounds otherwise could leave the map.
        boxes[:, 1:5] = (boxes[:, 1:5].abs() + 0.0137) / scale
        boxes[:, 5].deg2rad_()
        given = [one.contiguous().numpy() for one in (x, boxes[:, 1:], boxes[:, 0].long())]
        inputs = [opset.parameter(list(one.shape), one.dtype) for one in given]
        model = ov.Model([opset.roi_align_rotated(*inputs, *bins, ratio, scale, clockwise)], inputs)
        expected = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(given)[0]
        pooled = ops.roi_align_rotated(
            x, boxes, bins, scale, ratio, radians=True, clockwise=clockwise
        )
        torch.testing.assert_close(pooled, torch.from_numpy(expected), rtol=0, atol=1e-4)
