"""MaxPool nodes, against the stock kernels and known values."""

import numpy as np
import pytest
from bench.onnx_models import one_node, serialise
from onnx import TensorProto, helper
from onnx_sessions import assert_same, normal, on_poolkit, ramp, random_window, stock
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import poolkit.onnx

WITH_INDICES = ("y", "indices")


@pytest.mark.parametrize("outputs", [("y",), WITH_INDICES], ids=["values", "indices"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.uint8, np.int8])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_random_nodes_match_the_stock_kernels(axes, dtype, outputs):
    rng = np.random.default_rng([axes, np.dtype(dtype).num, len(outputs)])
    for _ in range(10):
        # Few values make ties. The type's lowest is left out: the stock kernel gives it no index.
        low = 1 if dtype == np.uint8 else -20
        feeds = {"x": rng.integers(low, 20, (2, 3, *rng.integers(8, 20, axes))).astype(dtype)}
        attributes = random_window(rng, axes) | {"storage_order": int(rng.integers(2))}
        model = one_node("MaxPool", feeds, outputs=outputs, **attributes)
        assert_same(on_poolkit(model, feeds), stock(model, feeds))


@pytest.mark.parametrize("opset", [1, 8, 10, 11, 12, 22])
def test_every_opset_is_taken_and_the_default_stride_is_one(opset):
    feeds = {"x": ramp(3, 3)}
    model = one_node("MaxPool", feeds, opset=opset, kernel_shape=[2, 2])
    assert on_poolkit(model, feeds)[0].tolist() == [[[[5, 6], [8, 9]]]]


@pytest.mark.parametrize(
    ("attributes", "values", "indices"),
    [
        ({"auto_pad": "SAME_UPPER", "dilations": [3]}, [3, 4, 5, 6, 4, 5], [2, 3, 4, 5, 3, 4]),
        ({"auto_pad": "SAME_LOWER", "dilations": [3]}, [2, 3, 4, 5, 6, 4], [1, 2, 3, 4, 5, 3]),
        ({"auto_pad": "SAME_UPPER", "strides": [6]}, [2], [1]),
        ({"auto_pad": "SAME_LOWER", "strides": [2], "ceil_mode": 1}, [2, 4, 6], [1, 3, 5]),
        ({"auto_pad": "SAME_UPPER", "strides": [2], "pads": [0, 0]}, [2, 4, 6], [1, 3, 5]),
        ({"pads": [2, 0], "strides": [3]}, [-np.inf, 3, 6], [-1, 2, 5]),
    ],
)
def test_padding_follows_onnx(attributes, values, indices):
    feeds = {"x": ramp(1, 6)[0]}
    model = one_node("MaxPool", feeds, outputs=WITH_INDICES, kernel_shape=[2], **attributes)
    assert [y.ravel().tolist() for y in on_poolkit(model, feeds)] == [values, indices]


@pytest.mark.parametrize(
    "x", [np.zeros(2, np.uint8), np.full(2, -128, np.int8), np.full(2, -np.inf, np.float32)]
)
def test_the_lowest_value_of_a_type_has_an_index(x):
    feeds = {"x": np.tile(x, (1, 2, 1))}
    y, indices = on_poolkit(
        one_node("MaxPool", feeds, outputs=WITH_INDICES, kernel_shape=[2]), feeds
    )
    assert y.ravel().tolist() == x.tolist()
    assert indices.ravel().tolist() == [0, 2]


def test_nan_propagates():
    feeds = {"x": np.array([[[1, np.nan, 3, 2]]], np.float32)}
    [y] = on_poolkit(one_node("MaxPool", feeds, kernel_shape=[2]), feeds)
    np.testing.assert_array_equal(y.ravel(), [np.nan, np.nan, 3])


def test_a_map_of_one_cell_is_not_taken_for_channels_last():
    feeds = {"x": normal(2, 5, 1, 1)}
    model = one_node("MaxPool", feeds, outputs=WITH_INDICES, kernel_shape=[2, 2], pads=[1] * 4)
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


def test_indices_may_be_left_out_by_an_empty_name():
    feeds = {"x": normal(2, 3, 6, 6)}
    model = one_node("MaxPool", feeds, outputs=("y", ""), kernel_shape=[2, 2])
    assert_same(on_poolkit(model, feeds), stock(model, feeds))


def test_an_empty_batch_gives_an_empty_result():
    feeds = {"x": normal(0, 3, 6, 6)}
    model = one_node("MaxPool", feeds, outputs=WITH_INDICES, kernel_shape=[2, 2])
    assert [y.shape for y in on_poolkit(model, feeds)] == [(0, 3, 5, 5)] * 2


@pytest.mark.parametrize("outputs", [("y",), WITH_INDICES], ids=["values", "indices"])
@pytest.mark.parametrize(
    "attributes",
    [{}, {"auto_pad": "VALID"}, {"ceil_mode": 1}, {"pads": [1, 0, 0, 1]}, {"dilations": [2, 1]}],
    ids=str,
)
def test_a_window_longer_than_the_input_gives_the_stock_result(attributes, outputs):
    node = helper.make_node(
        "MaxPool", ["x"], outputs, kernel_shape=[4, 3], strides=[3, 1], **attributes
    )
    model = serialise([node], [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)])
    session = poolkit.onnx.session(model, max_pool=True)
    shapes = [(2, 3, height, width) for height in range(2, 8) for width in (2, 3, 5)]
    for shape in [*shapes, (0, 3, 2, 2)]:
        feeds = {"x": normal(*shape)}
        assert_same(session.run(None, feeds), stock(model, feeds))


@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 6, 6), "X has 3 axes, but kernel_shape needs 4"), ((1, 3, 1, 6), "fit the padded input")],
)
def test_a_bad_shape_is_an_error(shape, message):
    model = serialise(
        [helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[3, 3])],
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)],
    )
    with pytest.raises(InvalidArgument, match=message):
        poolkit.onnx.session(model, max_pool=True).run(None, {"x": normal(*shape)})
