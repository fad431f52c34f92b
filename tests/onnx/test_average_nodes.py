"""AveragePool and the global pooling nodes, against the stock kernels and known values."""

import numpy as np
import pytest
from bench.onnx_models import one_node, serialise
from onnx import TensorProto, helper
from onnx_sessions import (
    STOCK,
    assert_same,
    normal,
    on_poolkit,
    profiled,
    ramp,
    random_window,
    stock,
)
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import poolkit.onnx

ANY_SHAPE = [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_random_nodes_have_the_stock_bits(axes, dtype):
    rng = np.random.default_rng([axes, np.dtype(dtype).num])
    for batch in [0, *[2] * 20]:
        feeds = {"x": normal(batch, 3, *rng.integers(8, 20, axes), dtype=dtype)}
        attributes = random_window(rng, axes)
        # ONNX Runtime 1.24 counts other axes' pads as an axis's last ones.
        is_even = attributes["auto_pad"] == "VALID" or len({*attributes.get("pads", ())}) == 1
        counted = int(rng.integers(2)) if axes == 1 or is_even else 0
        model = one_node("AveragePool", feeds, opset=19, count_include_pad=counted, **attributes)
        assert_same(on_poolkit(model, feeds), stock(model, feeds))


@pytest.mark.parametrize("opset", [10, 11, 19, 22])
@pytest.mark.parametrize(
    ("length", "kernel", "stride", "attributes", "values"),
    [
        (4, 3, 2, {"pads": [1, 1], "ceil_mode": 1, "count_include_pad": 1}, [1, 3, 2]),
        (3, 2, 2, {"ceil_mode": 1, "count_include_pad": 1}, [1.5, 3]),
        (3, 2, 2, {"pads": [1, 1], "ceil_mode": 1}, [1, 2.5]),
        (3, 2, 2, {"auto_pad": "SAME_UPPER"}, [1.5, 3]),
        (3, 2, 2, {"auto_pad": "SAME_LOWER"}, [1, 2.5]),
        (8, 1, 4, {"auto_pad": "SAME_UPPER"}, [1, 5]),
    ],
)
def test_divisors_and_pads_are_alike_in_every_opset(
    length, kernel, stride, attributes, values, opset
):
    feeds, window = {"x": ramp(1, length)[0]}, {"kernel_shape": [kernel], "strides": [stride]}
    model = one_node("AveragePool", feeds, opset=opset, **window, **attributes)
    assert on_poolkit(model, feeds)[0].ravel().tolist() == values


@pytest.mark.parametrize(
    ("shape", "attributes", "last_values"),
    [
        ([5], {"dilations": [2], "auto_pad": "SAME_UPPER"}, [2, 2, 3, 4, 4]),
        ([5], {"dilations": [2], "pads": [1, 1], "count_include_pad": 1}, [1, 2, 3, 4, 2]),
        ([1], {"dilations": [2], "pads": [1, 1]}, [0]),
        ([2, 2, 2], {"pads": [0, 0, 0, 1, 1, 1], "count_include_pad": 1}, [3.25, 1.75, 1.875, 1]),
    ],
)
def test_dilation_and_uneven_pads(shape, attributes, last_values):
    feeds = {"x": ramp(1, np.prod(shape)).reshape(1, 1, *shape)}
    model = one_node("AveragePool", feeds, opset=19, kernel_shape=[2] * len(shape), **attributes)
    assert on_poolkit(model, feeds)[0].ravel().tolist()[-len(last_values) :] == last_values


@pytest.mark.parametrize("counted", [0, 1])
@pytest.mark.parametrize("more", [{}, {"ceil_mode": 1}, {"pads": [1] * 4}, {"dilations": [2, 1]}])
def test_a_window_longer_than_the_input_gives_the_stock_result(more, counted):
    window = {"kernel_shape": [5, 3], "strides": [4, 1], "count_include_pad": counted}
    model = serialise([helper.make_node("AveragePool", "x", "y", **window, **more)], ANY_SHAPE, 19)
    session = poolkit.onnx.session(model, avg_pool=True)
    for height in range(2, 10):
        feeds = {"x": normal(2, 3, height, 2 + height % 3)}
        assert_same(session.run(None, feeds), stock(model, feeds))


@pytest.mark.parametrize("shape", [(2, 3, 300), (2, 5, 7, 7), (2, 5, 1, 1), (1, 2, 3, 9, 20)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
def test_global_nodes(shape, dtype):
    # Sums of small integers are exact in any order.
    x, axes = (4 * normal(*shape)).round().astype(dtype), tuple(range(2, len(shape)))
    for feeds in {"x": x}, {"x": x[:0]}:
        [mean] = on_poolkit(one_node("GlobalAveragePool", feeds), feeds)
        wanted = feeds["x"].mean(axes, np.float64, keepdims=True).astype(dtype)
        np.testing.assert_allclose(mean, wanted, 2 * np.finfo(dtype).eps, strict=True)
        maxima = on_poolkit(one_node("GlobalMaxPool", feeds), feeds)
        assert_same(maxima, [feeds["x"].max(axes, keepdims=True)])


def test_a_global_maximum_keeps_nan_and_infinity():
    feeds = {"x": np.array([[[3, np.nan, 1, 2], [-np.inf] * 4]], np.float32)}
    [y] = on_poolkit(one_node("GlobalMaxPool", feeds), feeds)
    np.testing.assert_array_equal(y.ravel(), [np.nan, -np.inf])


@pytest.mark.parametrize(
    ("operator", "window", "option"),
    [
        ("AveragePool", {"kernel_shape": [2]}, "avg_pool"),
        ("GlobalAveragePool", {}, "avg_pool"),
        ("GlobalMaxPool", {}, "max_pool"),
    ],
)
def test_a_node_needs_its_own_option_and_a_batch(operator, window, option):
    model = serialise([helper.make_node(operator, "x", "y", **window)], ANY_SHAPE)
    for given in "avg_pool", "max_pool":
        _, ran = profiled(model, {"x": normal(1, 2, 3)}, **{given: True})
        assert ran == [(operator, poolkit.onnx.PROVIDER if given == option else STOCK)]
    with pytest.raises(InvalidArgument, match="X has 2 axes, but"):
        poolkit.onnx.session(model, **{option: True}).run(None, {"x": normal(2, 3)})
