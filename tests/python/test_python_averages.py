"""Average pooling, adaptive pooling and unpooling: results known by hand, and bad input."""

import re

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poolkit

UNCOUNTED = {"count_include_pad": False}


def ramp(*spatial):
    return np.arange(1, np.prod(spatial) + 1, dtype=np.float32).reshape(1, *spatial)


def row(*values, dtype=np.float32):
    return np.array([values], dtype)


def flat(array):
    return array.astype(np.float64).ravel().tolist()


@pytest.mark.parametrize(
    ("x", "window", "options", "expected"),
    [
        (ramp(4), (3, 2, 1, True), {}, [1, 3, 2]),
        (ramp(3), (2, 2, 0, True), {}, [1.5, 3]),
        (ramp(3), (2, 2, 1, True), UNCOUNTED, [1, 2.5]),
        (ramp(2, 2, 2), (2, 1, [(0, 1)]), {}, [4.5, 2.5, 2.75, 1.5, 3.25, 1.75, 1.875, 1]),
        (ramp(2, 2), (2, 2, 1, False, False, 2), {}, [0.5, 1, 1.5, 2]),
        (ramp(2, 2), (2,), {"divisor_override": 1}, [10]),
        (ramp(3), (2, 2, "same"), UNCOUNTED, [1.5, 3]),
        (ramp(3), (2, 2, "same_lower"), UNCOUNTED, [1, 2.5]),
        (ramp(5), (2, 1, "same"), {"dilation": 2, **UNCOUNTED}, [2, 2, 3, 4, 4]),
        (ramp(8), (1, 4, "same"), {}, [1, 5]),
        (ramp(5), (2, 1, 1), {"dilation": 2, **UNCOUNTED}, [2, 2, 3, 4, 4]),
        (ramp(5), (2, 1, 1), {"dilation": 2}, [1, 2, 3, 4, 2]),
        (ramp(1), (2, 1, 1), {"dilation": 2, **UNCOUNTED}, [0]),
        (ramp(2, 2, 2), (3, 1, 1), {}, [np.float32(36) / 27] * 8),
    ],
)
def test_windows_and_divisors(ops, x, window, options, expected):
    name = f"avg_pool{x.ndim - 1}d"
    y = getattr(ops, name)(x, *window, **options)
    assert flat(y) == expected
    # The gradient is the transpose, so it has read the same options.
    gradient = getattr(ops, f"{name}_backward")(y, x.shape, *window, **options)
    assert_allclose((gradient * x).sum(), (y * y).sum(), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_summed_in_float32(ops, dtype):
    def ones(*spatial):
        return np.ones((1, *spatial), dtype)

    assert flat(ops.adaptive_avg_pool2d(ones(64, 64), 1)) == [1]
    assert flat(ops.adaptive_avg_pool3d(ones(64, 64, 64), 2)) == [1] * 8
    assert flat(ops.avg_pool3d(ones(2, 2, 2), 2)) == [1]
    gradient = ops.avg_pool2d_backward(ones(21, 21), (1, 41, 41), 21, 1)
    assert gradient.dtype == dtype and gradient[0, 20, 20] == 1


def test_a_padded_gradient_keeps_channels_last(ops):
    def channels_last(array):
        return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)

    grad_y = channels_last(4 * ramp(2, 2, 2))
    gradient = ops.avg_pool2d_backward(grad_y, grad_y.shape, 2, 2, 1)
    assert flat(gradient) == flat(ramp(8)) and gradient.strides[1:] == grad_y.strides[1:]


def test_adaptive_bins(ops):
    assert flat(ops.adaptive_avg_pool1d(ramp(5), 3)) == [1.5, 3, 4.5]
    assert flat(ops.adaptive_avg_pool1d(ramp(2), 3)) == [1, 1.5, 2]
    assert flat(ops.adaptive_avg_pool1d(ramp(6), 4)) == [1.5, 2.5, 4.5, 5.5]
    assert flat(ops.adaptive_avg_pool2d(ramp(2, 2), (None, 1))) == [1.5, 3.5]
    assert flat(ops.adaptive_max_pool2d(ramp(1, 5), (None, 3))) == [2, 4, 5]
    assert flat(ops.adaptive_max_pool3d(ramp(2, 1, 2).astype(np.int8), (1, 1, None))) == [3, 4]


def test_a_global_maximum_keeps_nan_and_minus_infinity(ops):
    x = np.float32([[3, np.nan, 1, 2], [-np.inf] * 4])
    values, indices = ops.adaptive_max_pool1d(x, 1, True)
    assert_array_equal(values, [[np.nan], [-np.inf]])
    assert flat(indices) == [1, 0]


def test_overlapping_bins_share_a_gradient(ops):
    gradient = ops.adaptive_avg_pool1d_backward(row(1, 1, 1), (1, 5), 3)
    assert_allclose(gradient, row(1 / 2, 5 / 6, 1 / 3, 5 / 6, 1 / 2), rtol=2**-23)
    _, indices = ops.adaptive_max_pool1d(row(0, 9, 0, 1, 0), 3, True)
    assert flat(ops.adaptive_max_pool1d_backward(row(1, 1, 1), indices, (1, 5), 3)) == [
        0,
        2,
        0,
        1,
        0,
    ]


def test_the_last_of_equal_indices_wins(ops):
    indices = row(1, 1, dtype=np.int32)
    assert flat(ops.max_unpool1d(row(5, 7), indices, 2, 1)) == [0, 7, 0]
    assert flat(ops.max_unpool1d_backward(row(1, 1, 1), indices)) == [0, 1]
    assert flat(
        ops.max_unpool1d(*ops.max_pool1d(row(1, 9, 2), 2, 1, return_indices=True), 2, 1)
    ) == [0, 9, 0]


@pytest.mark.parametrize("size", [3, (3, 3), (1, 3, 3)])
def test_unpooling_to_an_odd_size(ops, size):
    x = np.float32([[[0, 0, 0], [9, 0, 0], [0, 0, 0]]])
    pooled = ops.max_pool2d(x, 2, return_indices=True)
    assert_array_equal(ops.max_unpool2d(*pooled, 2, output_size=size), x)


def test_unpooling_takes_any_size_that_holds_the_indices(ops):
    pooled = ops.max_pool1d(ramp(4), 2, 1, dilation=2, return_indices=True)
    assert flat(ops.max_unpool1d(*pooled, 2, 1, output_size=4)) == [0, 0, 3, 4]


X, Y, INDICES = ramp(4), row(5, 7), row(1, 2, dtype=np.int64)
GRADIENT = {"grad_output": Y, "input_shape": X.shape}
VALID = {
    "avg_pool1d": {"x": X, "kernel_size": 2},
    "avg_pool1d_backward": {"kernel_size": 2, **GRADIENT},
    "adaptive_avg_pool1d": {"x": X, "output_size": 2},
    "adaptive_avg_pool1d_backward": {"output_size": 2, **GRADIENT},
    "adaptive_max_pool1d": {"x": X, "output_size": 2},
    "adaptive_max_pool1d_backward": {"indices": INDICES, "output_size": 2, **GRADIENT},
    "max_unpool1d": {"x": Y, "indices": INDICES, "kernel_size": 2},
    "max_unpool1d_backward": {"grad_output": X, "indices": INDICES},
}


@pytest.mark.parametrize("name", VALID)
def test_explain_and_out(name):
    function, arguments = getattr(poolkit, name), VALID[name]
    expected, plan = function(**arguments), poolkit.explain(function, **arguments)
    assert plan.output_shape == expected.shape and plan.kernel_name != "reference"
    out = np.full_like(expected, np.nan)[:, ::-1]
    assert function(**arguments, out=out) is out
    assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("name", "changes", "error", "message"),
    [
        ("avg_pool1d", {"divisor_override": 0}, ValueError, "divisor_override is 0"),
        ("avg_pool1d", {"divisor_override": 1.5}, TypeError, "divisor_override is 1.5"),
        ("avg_pool1d", {"count_include_pad": "no"}, TypeError, "count_include_pad is 'no'"),
        ("avg_pool1d", {"kernel_size": 5}, ValueError, "kernel_size is"),
        ("avg_pool1d", {"x": X.astype(np.int32)}, TypeError, "x has type int32"),
        ("avg_pool1d_backward", {"divisor_override": 0}, ValueError, "divisor_override is 0"),
        ("avg_pool1d_backward", {"stride": 1}, ValueError, "grad_output has shape"),
        ("adaptive_avg_pool1d", {"output_size": -1}, ValueError, "output_size is"),
        ("adaptive_avg_pool1d", {"output_size": -(2**63)}, ValueError, "output_size is"),
        ("adaptive_avg_pool1d", {"output_size": (2, 2)}, ValueError, "output_size is"),
        ("adaptive_avg_pool1d", {"x": X[:, :0]}, ValueError, "x has shape"),
        ("adaptive_avg_pool1d_backward", {"output_size": 3}, ValueError, "grad_output has shape"),
        ("adaptive_max_pool1d", {"output_size": 2.0}, TypeError, "output_size is 2.0"),
        ("adaptive_max_pool1d_backward", {"indices": INDICES * 2}, ValueError, "[0, 1] is 4"),
        *[
            ("max_unpool1d", {"indices": np.int64([[1, bad]])}, ValueError, f"[0, 1] is {bad}")
            for bad in (-1, 4, 2**32 + 1)
        ],
        ("max_unpool1d", {"output_size": 2}, ValueError, "out has shape"),
        ("max_unpool1d", {"output_size": 0}, ValueError, "output_size is"),
        ("max_unpool1d", {"indices": Y}, TypeError, "indices has type float32"),
        ("max_unpool1d", {"indices": INDICES[:, :1]}, ValueError, "indices has shape"),
        ("max_unpool1d_backward", {"grad_output": Y}, ValueError, "[0, 1] is 2"),
        ("max_unpool1d_backward", {"grad_output": X[:, :0]}, ValueError, "grad_output has shape"),
        ("max_unpool1d_backward", {"grad_output": X[0]}, ValueError, "grad_output has shape"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(ops, name, changes, error, message):
    function = getattr(ops, name)
    out = np.full_like(function(**VALID[name]), -7)
    with pytest.raises(error, match=re.escape(message)):
        function(**VALID[name] | changes, out=out)
    assert (out == -7).all()
