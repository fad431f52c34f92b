"""The operators of the domain ai.poolkit."""

import numpy as np
import pytest
from bench.onnx_models import declare, one_node, serialise
from onnx import TensorProto, helper
from onnx_sessions import assert_same, normal, on_poolkit, profiled, ramp, random_rois, stock
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import poolkit.onnx
from poolkit import cann

ROI_POOLING = {"pooled_h": 5, "pooled_w": 3, "spatial_scale_h": 0.25, "spatial_scale_w": 0.5}
HALVING = {"ksize": [1, 1, 2, 2, 2], "strides": [1, 1, 2, 2, 2]}


def model_of(operator, feeds, **attributes):
    return one_node(operator, feeds, domain=poolkit.onnx.DOMAIN, **attributes)


def node_of(operator, inputs, output="y", **attributes):
    return helper.make_node(operator, inputs, [output], domain=poolkit.onnx.DOMAIN, **attributes)


def roi_feeds(dtype=np.float32):
    return {"x": normal(2, 9, 19, 23, dtype=dtype), "rois": random_rois(30, 2, 60, dtype)}


def grad_feeds(shape=(1, 2, 4, 4, 4), pooled=(1, 2, 2, 2, 2), dtype=np.float32):
    grads = normal(*pooled, dtype=dtype)
    return {"orig_x": normal(*shape, dtype=dtype), "orig_y": np.zeros_like(grads), "grads": grads}


def test_roi_pooling_scales_each_axis_by_its_own_factor():
    feeds = {"x": ramp(4, 4), "rois": np.array([[0, 0, 0, 4, 4]], np.float32)}
    model = model_of("ROIPooling", feeds, **ROI_POOLING | {"pooled_h": 1, "pooled_w": 1})
    assert on_poolkit(model, feeds)[0].item() == 7  # Row 1, column 2.


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("count", [{}, {"roi_actual_num": np.array([1, 2], np.int32)}])
def test_roi_pooling_matches_the_library(count, dtype):
    feeds = roi_feeds(dtype) | count
    outputs = on_poolkit(model_of("ROIPooling", feeds, **ROI_POOLING), feeds)
    assert_same(outputs, [cann.roi_pooling(**feeds, **ROI_POOLING)])


def test_roi_actual_num_may_be_left_out_by_an_empty_name():
    feeds = roi_feeds()
    node = node_of("ROIPooling", ["x", "rois", ""], **ROI_POOLING)
    model = serialise([node], [declare(*feed) for feed in feeds.items()])
    assert_same(on_poolkit(model, feeds), [cann.roi_pooling(**feeds, **ROI_POOLING)])


def test_max_pool3d_grad_is_the_stock_max_unpool_when_windows_do_not_overlap():
    feeds = grad_feeds()
    window = {"kernel_shape": [2, 2, 2], "strides": [2, 2, 2]}
    nodes = [
        helper.make_node("MaxPool", ["orig_x"], ["pooled", "indices"], **window),
        helper.make_node("MaxUnpool", ["grads", "indices"], ["y"], **window),
    ]
    expected = stock(serialise(nodes, [declare(*feed) for feed in feeds.items()]), feeds)
    assert_same(on_poolkit(model_of("MaxPool3DGrad", feeds, **HALVING), feeds), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("data_format", ["NCDHW", "NDHWC"])
@pytest.mark.parametrize(
    ("padding", "pooled"),
    [
        ({}, [3, 6, 4]),
        ({"padding": "VALID"}, [2, 5, 3]),
        ({"padding": "CALCULATED", "pads": [1, 1, 1, 0, 0, 0]}, [3, 6, 3]),
    ],
)
def test_max_pool3d_grad_matches_the_library(padding, pooled, data_format, dtype):
    def ordered(batch, channels, spatial):
        return (
            [batch, channels, *spatial] if data_format == "NCDHW" else [batch, *spatial, channels]
        )

    feeds = grad_feeds(ordered(2, 3, [5, 6, 7]), ordered(2, 3, pooled), dtype)
    attributes = padding | {
        "ksize": ordered(1, 1, [3, 2, 3]),
        "strides": ordered(1, 1, [2, 1, 2]),
        "data_format": data_format,
    }
    outputs = on_poolkit(model_of("MaxPool3DGrad", feeds, **attributes), feeds)
    assert_same(outputs, [cann.max_pool3d_grad(**feeds, **attributes)])


def test_max_pool3d_grad_takes_bfloat16():
    feeds = grad_feeds((1, 1, 2, 2, 2), (1, 1, 1, 1, 1))
    feeds["orig_x"] = ramp(2, 4).reshape(1, 1, 2, 2, 2)
    feeds["grads"][:] = 3
    nodes = [helper.make_node("Cast", [n], [f"half_{n}"], to=TensorProto.BFLOAT16) for n in feeds]
    nodes.append(node_of("MaxPool3DGrad", [f"half_{n}" for n in feeds], "half_y", **HALVING))
    nodes.append(helper.make_node("Cast", ["half_y"], ["y"], to=TensorProto.FLOAT))
    [y], _ = profiled(serialise(nodes, [declare(*feed) for feed in feeds.items()]), feeds)
    assert y.ravel().tolist() == [0] * 7 + [3]


@pytest.mark.parametrize(
    ("attributes", "angle", "expected"),
    [
        ({}, 90, [10, 6, 11, 7]),
        ({"clockwise": 1}, 90, [7, 11, 6, 10]),
        ({"radians": 1}, np.pi / 2, [10, 6, 11, 7]),
        ({"aligned": 0}, 90, [12.5, 8.5, 13.5, 9.5]),
        ({"spatial_scale": 0.5, "sampling_ratio": 1}, 0, [2.25, 2.75, 4.25, 4.75]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
def test_rotated_attributes_and_their_defaults(attributes, angle, expected, dtype):
    feeds = {"x": ramp(4, 4).astype(dtype), "boxes": np.float32([[0, 2, 2, 2, 2, angle]])}
    [y] = on_poolkit(model_of("RoiAlignRotated", feeds, output_size=[2, 2], **attributes), feeds)
    assert_same(
        [y.ravel()], [np.array(np.round(expected) if dtype is np.uint8 else expected, dtype)]
    )


@pytest.mark.parametrize(
    ("attributes", "corners", "expected"),
    [
        ({}, [0, 0, 0, 1, 1, 1], 9.5),
        ({"aligned": 1}, [2, 1, 0, 3, 2, 1], 7),
        ({"aligned": 1, "spatial_scale_h": 0.5, "spatial_scale_w": 0.25}, [8, 2, 0, 12, 4, 1], 7),
        ({"aligned": 1, "spatial_scale_d": 0.5}, [2, 1, 2, 3, 2, 4], 19),
    ],
)
def test_3d_attributes_and_their_defaults(attributes, corners, expected):
    feeds = {"x": ramp(6, 4).reshape(1, 1, 2, 3, 4), "boxes": np.float32([[0, *corners]])}
    model = model_of("RoiAlign3d", feeds, output_size=[1, 1, 1], **attributes)
    assert on_poolkit(model, feeds)[0].item() == expected


@pytest.mark.parametrize(("operator", "axes"), [("RoiAlignRotated", 2), ("RoiAlign3d", 3)])
def test_bad_boxes_fail_the_run_and_a_bad_output_size_the_load(operator, axes):
    feeds = {"x": normal(1, 2, *[4] * axes), "boxes": np.zeros((2, axes + 4), np.float32)}
    feeds["boxes"][1, -1] = np.nan
    session = poolkit.onnx.session(model_of(operator, feeds, output_size=[2] * axes))
    with pytest.raises(errors.InvalidArgument, match="boxes row 1"):
        session.run(None, feeds)
    for size, fault in [(None, "is missing"), ([2], f"has 1 entries, but must have {axes}")]:
        with pytest.raises(errors.RuntimeException, match=f"attribute output_size {fault}"):
            poolkit.onnx.session(model_of(operator, feeds, output_size=size))


def inferred(node, *shapes):
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT16, shape)
        for name, shape in zip(node.input, shapes, strict=True)
    ]
    [output] = poolkit.onnx.session(serialise([node], inputs)).get_outputs()
    assert output.type == "tensor(float16)"
    return output.shape


def test_shapes_are_inferred_with_their_names():
    pooling = node_of("ROIPooling", ["x", "rois"], **ROI_POOLING)
    assert inferred(pooling, [2, 9, 19, 23], [30, 5]) == [30, 9, 5, 3]
    assert inferred(pooling, ["N", "C", "H", "W"], ["K", 5]) == ["K", "C", 5, 3]
    grad = node_of("MaxPool3DGrad", ["orig_x", "orig_y", "grads"], **HALVING)
    assert inferred(grad, ["N", 2, "D", 4, 6], None, None) == ["N", 2, "D", 4, 6]
    rotated = node_of("RoiAlignRotated", ["x", "boxes"], output_size=[5, 3])
    assert inferred(rotated, ["N", 9, "H", "W"], ["K", 6]) == ["K", 9, 5, 3]
    volume = node_of("RoiAlign3d", ["x", "boxes"], output_size=[2, 5, 3])
    assert inferred(volume, ["N", "C", 4, 4, 4], [30, 7]) == [30, "C", 2, 5, 3]


@pytest.mark.parametrize("shapes", [(None, None), ([None] * 4, [None, 5])])
def test_unknown_extents_get_names_of_their_own(shapes):
    boxes, channels, *bins = inferred(node_of("ROIPooling", ["x", "rois"], **ROI_POOLING), *shapes)
    assert isinstance(boxes, str)
    assert isinstance(channels, str)
    assert boxes != channels
    assert bins == [5, 3]


@pytest.mark.parametrize(
    ("operator", "feeds", "attributes", "message"),
    [
        ("ROIPooling", {}, {"pooled_h": 0}, "ROIPooling: pooled_h is 0, but must be from 1"),
        ("ROIPooling", {}, {"pooled_w": -3}, "ROIPooling: pooled_w is -3, but must be from 1"),
        ("ROIPooling", {}, {"spatial_scale_w": 0.0}, "spatial_scale_w is 0, but must be positive"),
        ("ROIPooling", {"x": normal(9, 19, 23)}, {}, "x .* must have 4 axes"),
        ("ROIPooling", {"rois": np.zeros((1, 5), np.float16)}, {}, "rois .* must be float32"),
        ("ROIPooling", {"rois": np.full((1, 5), 2, np.float32)}, {}, "row 0 has batch index 2"),
        ("ROIPooling", roi_feeds(np.float64), {}, "x .*float64"),
        ("ROIPooling", {"x": np.zeros((1, 1, 2, 2), bool)}, {}, "input 0 has ONNX element type 9"),
        ("ROIPooling", {"roi_actual_num": np.zeros(2, np.int64)}, {}, "roi_actual_num .*int32"),
        ("MaxPool3DGrad", {}, {"ksize": [2, 2, 2]}, "the length of ksize is 3"),
        ("MaxPool3DGrad", {}, {"padding": "FULL"}, "must be SAME, VALID or CALCULATED"),
        ("MaxPool3DGrad", {}, {"padding": "CALCULATED"}, "the length of pads is 0"),
        ("MaxPool3DGrad", {"orig_y": normal(1, 2, 2, 2, 1)}, {}, "must have the shape of grads"),
    ],
)
def test_a_broken_constraint_is_an_error(operator, feeds, attributes, message):
    good_feeds, good = (
        (roi_feeds(), ROI_POOLING) if operator == "ROIPooling" else (grad_feeds(), HALVING)
    )
    feeds = good_feeds | feeds
    session = poolkit.onnx.session(model_of(operator, feeds, **good | attributes))
    with pytest.raises(errors.InvalidArgument, match=message):
        session.run(None, feeds)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"pooled_h": None}, "ROIPooling: attribute pooled_h is missing"),
        ({"spatial_scale_h": 1}, "spatial_scale_h is an int, but must be a float"),
        ({"pooled_w": [3]}, "pooled_w is a list of ints, but must be an int"),
        ({"pooled_w": [3.0]}, "pooled_w is of another type, but must be an int"),
    ],
)
def test_a_malformed_attribute_stops_the_load(attributes, message):
    with pytest.raises(errors.RuntimeException, match=message):
        poolkit.onnx.session(model_of("ROIPooling", roi_feeds(), **ROI_POOLING | attributes))


def test_a_misspelt_attribute_stops_the_load(capfd):
    model = model_of("MaxPool3DGrad", grad_feeds(), dataformat="NDHWC", **HALVING)
    with pytest.raises(errors.NotImplemented):
        poolkit.onnx.session(model)
    assert "attribute dataformat is not one that the operator has" in capfd.readouterr().err
