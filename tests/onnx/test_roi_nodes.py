"""RoiAlign and MaxRoiPool nodes, against the stock kernels and known values."""

import numpy as np
import pytest
from bench.onnx_models import declare, one_node, serialise
from onnx import TensorProto, helper
from onnx_sessions import (
    assert_same,
    normal,
    on_poolkit,
    profiled,
    ramp,
    random_rois,
    roi_align_feeds,
    stock,
)
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import poolkit.onnx

BINS = {"output_height": 5, "output_width": 3, "spatial_scale": 0.25}


def align_feeds(dtype=np.float32):
    return roi_align_feeds(normal(2, 37, 19, 23, dtype=dtype), random_rois(60, 2, 80))


def pool_feeds(dtype=np.float32):
    return {"x": normal(2, 37, 19, 23, dtype=dtype), "rois": random_rois(60, 2, 80, dtype)}


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("sampling_ratio", [0, 1, 3])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align_has_the_stock_kernels_bits(opset, sampling_ratio, mode):
    feeds = align_feeds()
    model = one_node(
        "RoiAlign", feeds, opset=opset, sampling_ratio=sampling_ratio, mode=mode, **BINS
    )
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


@pytest.mark.parametrize(
    ("opset", "coordinates", "expected"),
    [
        (10, None, 8.5),
        (15, None, 8.5),
        (16, None, 6),
        (21, None, 6),
        (22, None, 6),
        (16, "output_half_pixel", 8.5),
        (22, "output_half_pixel", 8.5),
        (22, "half_pixel", 6),
    ],
)
def test_each_opset_has_its_own_default_coordinate_mode(opset, coordinates, expected):
    feeds = roi_align_feeds(ramp(4, 4), [0, 1, 1, 2, 2])
    model = one_node("RoiAlign", feeds, opset=opset, coordinate_transformation_mode=coordinates)
    assert on_poolkit(model, feeds)[0].tolist() == [[[[expected]]]]


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("opset", [10, 16])
def test_inverted_and_empty_boxes_match_the_stock_kernel(opset, mode):
    rois = [[0, 60, 50, 10, 5], [1, 60, 5, 10, 50], [0, 20, 20, 20, 20], [1, 20, 5, 20, 50]]
    feeds = roi_align_feeds(normal(2, 37, 19, 23), rois)
    model = one_node("RoiAlign", feeds, opset=opset, sampling_ratio=2, mode=mode, **BINS)
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


def test_max_mode_takes_the_largest_weighted_corner():
    feeds = roi_align_feeds(np.ones((1, 1, 4, 4), np.float32), [0, 1, 1, 2, 2])
    model = one_node("RoiAlign", feeds, opset=10, mode="max", sampling_ratio=1)
    assert on_poolkit(model, feeds)[0].item() == 0.25


def test_float64_roi_align_has_the_stock_kernels_bits():
    feeds = align_feeds(np.float64)
    model = one_node("RoiAlign", feeds, sampling_ratio=2, **BINS)
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


@pytest.mark.parametrize("opset", [1, 21, 22])
def test_max_roi_pool_has_the_stock_kernels_bits(opset):
    feeds = pool_feeds()
    attributes = {"pooled_shape": [5, 3], "spatial_scale": 0.25}
    ours = on_poolkit(one_node("MaxRoiPool", feeds, opset=opset, **attributes), feeds)
    # ONNX Runtime 1.24 has no kernel for opset 22.
    assert_same(ours, stock(one_node("MaxRoiPool", feeds, opset=21, **attributes), feeds))


@pytest.mark.parametrize("half", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
@pytest.mark.parametrize(
    ("operator", "feeds", "attributes"),
    [("RoiAlign", align_feeds(), BINS), ("MaxRoiPool", pool_feeds(), {"pooled_shape": [5, 3]})],
    ids=["RoiAlign", "MaxRoiPool"],
)
def test_half_types_give_the_float32_result_rounded_once(operator, feeds, attributes, half):
    def rounded(array):
        return array.astype(helper.tensor_dtype_to_np_dtype(half)).astype(np.float32)

    # Casts are in the graph because Python cannot feed the runtime bfloat16.
    feeds = {**feeds, "x": rounded(feeds["x"]), "rois": rounded(feeds["rois"])}
    nodes = [
        helper.make_node("Cast", ["x"], ["half_x"], to=half),
        helper.make_node("Cast", ["rois"], ["half_rois"], to=half),
        helper.make_node(
            operator, ["half_x", "half_rois", *list(feeds)[2:]], ["half_y"], **attributes
        ),
        helper.make_node("Cast", ["half_y"], ["y"], to=TensorProto.FLOAT),
    ]
    model = serialise(nodes, [declare(*feed) for feed in feeds.items()], opset=22)
    outputs, ran = profiled(model, feeds)
    assert (operator, poolkit.onnx.PROVIDER) in ran
    assert_same(outputs, map(rounded, stock(one_node(operator, feeds, **attributes), feeds)))


def test_no_boxes_give_an_empty_result():
    feeds = roi_align_feeds(normal(1, 4, 8, 8), [])
    assert on_poolkit(one_node("RoiAlign", feeds, **BINS), feeds)[0].shape == (0, 4, 5, 3)
    feeds = {"x": feeds["x"], "rois": np.zeros((0, 5), np.float32)}
    model = one_node("MaxRoiPool", feeds, pooled_shape=[5, 3])
    assert on_poolkit(model, feeds)[0].shape == (0, 4, 5, 3)


@pytest.mark.parametrize("shape", [(0, 4, 8, 8), (1, 0, 8, 8), (1, 4, 0, 8)])
def test_empty_features_and_no_boxes_give_the_stock_result(shape):
    feeds = roi_align_feeds(normal(*shape), [])
    model = one_node("RoiAlign", feeds, **BINS)
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, 0, 0, 2, 2], r"row 1 has batch index 1, but it must be in \[0, 1\)"),
        ([-1, 0, 0, 2, 2], "row 1 has batch index -1"),
        ([0, 0, np.nan, 2, 2], "row 1 has coordinates .* must be finite"),
        ([0, 0, 0, 1e30, 2], "row 1 has coordinates .* within 16777216"),
    ],
)
@pytest.mark.parametrize("operator", ["RoiAlign", "MaxRoiPool"])
def test_a_bad_box_is_an_error_and_the_session_lives_on(operator, row, message):
    def feeds(last_row):
        rois = np.array([[0, 1, 1, 2, 2], last_row], np.float32)
        x = ramp(4, 4)
        return roi_align_feeds(x, rois) if operator == "RoiAlign" else {"x": x, "rois": rois}

    good = feeds([0, 0, 0, 3, 3])
    model = one_node(operator, good, pooled_shape=[1, 1] if operator == "MaxRoiPool" else None)
    session = poolkit.onnx.session(model)
    with pytest.raises(InvalidArgument, match=message):
        session.run(None, feeds(row))
    assert poolkit.onnx.PROVIDER in session.get_providers()
    assert_same(session.run(None, good), stock(model, good))


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("x", normal(1, 4, 4), "must have 4 axes"),
        ("x", normal(1, 1, 1, 1, 4, 4), "the shape of input 0"),
        ("rois", normal(1, 5), r"must be \[K, 4\]"),
        ("images", np.zeros(2, np.int64), "batch_indices"),
    ],
)
def test_a_bad_shape_is_an_error(name, array, message):
    feeds = roi_align_feeds(ramp(4, 4), [0, 1, 1, 2, 2])
    inputs = [declare(*feed) for feed in feeds.items()]
    for info in inputs:
        info.type.tensor_type.ClearField("shape")
    model = serialise([helper.make_node("RoiAlign", list(feeds), ["y"])], inputs)
    with pytest.raises(InvalidArgument, match=message):
        poolkit.onnx.session(model).run(None, {**feeds, name: array})
