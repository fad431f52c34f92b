"""An exported torchvision Faster R-CNN, with and without the plug-in."""

import numpy as np
import onnxruntime
import pytest
import torch
from bench.onnx_models import calibrate, export
from onnx_sessions import assert_same, profiled, stock
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from poolkit.onnx import PROVIDER

FEEDS = {"images": np.random.default_rng(0).random((1, 3, 256, 320), np.float32)}


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    backbone = resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d, trainable_layers=5
    )
    calibrate(backbone)
    detector = FasterRCNN(
        backbone, num_classes=4, min_size=256, max_size=320, rpn_post_nms_top_n_test=100
    )
    return export(detector, torch.rand(FEEDS["images"].shape))


def assert_same_detections(outputs, expected):
    boxes, labels, scores = expected
    assert len(boxes) >= 20
    assert len(np.unique(labels)) > 1
    assert len(np.unique(scores)) >= 20  # Constant features would give equal scores.
    assert_same(outputs, expected)


def test_detections_have_the_same_bits(model):
    outputs, ran = profiled(model, FEEDS)
    assert [op for op, provider in ran if provider == PROVIDER] == ["RoiAlign"] * 4
    assert_same_detections(outputs, stock(model, FEEDS))


def test_detections_have_the_same_bits_with_max_pool(model):
    # Which convolutions the runtime gives its blocked layout, and so how they round, depends on
    # who has the MaxPool nodes. This level leaves that layout out.
    def planar():
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        return options

    outputs, ran = profiled(model, FEEDS, max_pool=True, options=planar())
    taken = sorted(op for op, provider in ran if provider == PROVIDER)
    assert taken == ["MaxPool"] * 2 + ["RoiAlign"] * 4
    assert_same_detections(outputs, stock(model, FEEDS, planar()))
