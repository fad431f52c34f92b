"""Each function and each option reaches the right computation: results known by hand."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64]


def ramp(*spatial, dtype=np.float32):
    return np.arange(1, np.prod(spatial) + 1).astype(dtype).reshape(1, 1, *spatial)


def ones(*spatial, dtype=np.float32):
    return np.ones((1, 1, *spatial), dtype)


def flat(array):
    return array.astype(np.float64).ravel().tolist()


@pytest.mark.parametrize("dtype", FLOATS)
def test_roi_align_takes_float32_boxes_with_any_features(ops, dtype):
    result = ops.roi_align(ramp(4, 4, dtype=dtype), np.float32([[0, 0, 0, 2, 2]]), 1)
    assert result.dtype == dtype
    assert flat(result) == [6]


@pytest.mark.parametrize(
    ("x", "corners", "options", "expected"),
    [
        (ones(64, 64, dtype=np.float16), (0, 0, 64, 64), {"sampling_ratio": 0}, 1),
        (ones(4, 4), (0, 0, 8, 4), {"sampling_ratio": 2}, 0.5),
        (ramp(8, 8), (5, 1, 1, 5), {"aligned": True}, 0),
        (ramp(4, 4), (1, 1, 3, 3), {"aligned": True}, 8.5),
        (ramp(4, 4), (0, 0, 4, 4), {"spatial_scale": 0.5}, 6),
        (ramp(4, 4), (0, 0, 2, 2), {"mode": "max"}, 8.5),
        (ones(4, 4), (1, 1, 2, 2), {"mode": "max", "sampling_ratio": 1}, 1),
        (ones(4, 4), (1, 1, 2, 2), {"mode": "max_corner", "sampling_ratio": 1}, 0.25),
    ],
)
def test_roi_align_options(ops, x, corners, options, expected):
    assert flat(ops.roi_align(x, [[0, *corners]], 1, **options)) == [expected]


def test_roi_pool_takes_a_scale_and_a_size_per_axis(ops):
    values, indices = ops.roi_pool(
        ramp(4, 8), [[0, 0, 0, 3, 4]], (1, 2), (0.5, 1.0), return_indices=True
    )
    assert (flat(values), flat(indices), indices.dtype) == ([18, 20], [17, 19], np.int64)


def test_roi_pool_backward_adds_up_at_the_maxima(ops):
    x, boxes = ramp(2, 2), [[0, 0, 0, 1, 1], [0, 1, 1, 1, 1], [0, 0, 0, 0, 0]]
    _, indices = ops.roi_pool(x, boxes, 1, return_indices=True)
    grad = np.float32([1, 2, 4]).reshape(3, 1, 1, 1)
    assert flat(ops.roi_pool_backward(grad, boxes, indices, x.shape)) == [4, 0, 0, 3]


def test_roi_align_backward_is_the_transpose(ops):
    rng = np.random.default_rng(0)
    x, grad = rng.normal(size=(2, 3, 9, 7)), rng.normal(size=(2, 3, 2, 4))
    boxes, options = [[1, 1, 2, 11, 15], [0, -3, 0, 6, 7]], (0.5, 3, True)
    forward = np.vdot(ops.roi_align(x, boxes, (2, 4), *options), grad)
    assert np.vdot(x, ops.roi_align_backward(grad, boxes, x.shape, *options)) == pytest.approx(
        forward, rel=1e-12
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [3, 1, 2, 1]),
        ({"canonical_size": 112}, [3, 2, 3, 1]),
        ({"canonical_level": 3}, [2, 1, 1, 1]),
        ({"levels": [0, 2, 2, 0]}, [1, 3, 3, 1]),
        ({"levels": np.int32([1, 1, 1, 1])}, [2, 2, 2, 2]),
    ],
)
def test_pyramid_levels_and_their_gradients(ops, options, expected):
    features = [ones(64 >> level, 64 >> level) * (level + 1) for level in range(3)]
    boxes = [[0, 0, 0, side, side] for side in (448, 223, 224, 16)]
    scales = [1 / 8, 1 / 16, 1 / 32]
    pooled = ops.multilevel_roi_align(features, boxes, 1, scales, 1, **options)
    assert flat(pooled) == expected
    shapes = [level.shape for level in features]
    grads = ops.multilevel_roi_align_backward(
        np.ones_like(pooled), boxes, shapes, scales, 1, **options
    )
    assert [grad.shape for grad in grads] == shapes
    assert [grad.sum() for grad in grads] == [expected.count(level + 1) for level in range(3)]


def test_a_pyramid_of_one_level_still_gives_a_list(ops):
    grads = ops.multilevel_roi_align_backward(ones(1, 1), [[0, 0, 0, 1, 1]], [(1, 1, 2, 2)], [1])
    assert isinstance(grads, list)
    assert flat(grads[0]) == [0.25] * 4


@pytest.mark.parametrize(
    ("arguments", "options", "expected"),
    [
        ((2,), {}, [2, 4]),
        ((2, ()), {}, [2, 4]),
        (([2], [1]), {}, [2, 3, 4, 5]),
        ((np.int64(2), np.array([3])), {}, [2, 5]),
        ((2,), {"ceil_mode": True}, [2, 4, 5]),
        ((2,), {"padding": 1}, [1, 3, 5]),
        ((2,), {"padding": [(0, 1)]}, [2, 4, 5]),
        ((2,), {"padding": "valid"}, [2, 4]),
        ((2,), {"padding": "same"}, [2, 4, 5]),
        ((2,), {"padding": "same_lower"}, [1, 3, 5]),
        ((2, 1), {"dilation": 3}, [4, 5]),
    ],
)
def test_window_forms(ops, arguments, options, expected):
    assert flat(ops.max_pool1d(ramp(5), *arguments, **options)) == expected


def test_two_pads_are_one_an_axis_and_two_pairs_are_before_and_after(ops):
    assert ops.max_pool2d(ramp(4, 4), 3, 1, (0, 1)).shape == (1, 1, 2, 4)
    assert ops.max_pool2d(ramp(4, 4), 3, 1, [(0, 1), (2, 1)]).shape == (1, 1, 3, 5)


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8, np.int8])
def test_max_pool_keeps_type_and_accepts_unbatched_input(ops, dtype):
    result = ops.max_pool3d(ramp(2, 2, 4, dtype=dtype)[0], 2)
    assert (result.dtype, result.shape, flat(result)) == (dtype, (1, 1, 1, 2), [14, 16])


@pytest.mark.parametrize(
    ("kind", "dtype", "expected"),
    [
        ("plane", np.int64, [4, 4]),
        ("window", np.uint8, [3, 3]),
        ("tensor", np.int64, [4, 10]),
        ("tensor_column_major", np.int64, [3, 9]),
    ],
)
def test_index_kinds(ops, kind, dtype, expected):
    x = ramp(12).reshape(1, 2, 2, 3)
    _, indices = ops.max_pool2d(x, 2, return_indices=True, index_kind=kind)
    assert (indices.dtype, flat(indices)) == (dtype, expected)


@pytest.mark.parametrize("kind", ["plane", "window"])
def test_bfloat16_gradient_is_rounded_once(ops, kind):
    x = np.zeros((1, 1, 7, 7, 7), ml_dtypes.bfloat16)
    x[0, 0, 3, 3, 3] = 1
    _, indices = ops.max_pool3d(x, 7, 1, 3, return_indices=True, index_kind=kind)
    grad = np.ones_like(x)
    result = ops.max_pool3d_backward(grad, indices, x.shape, 7, 1, 3, index_kind=kind)
    assert flat(result) == flat(x.astype(np.float32) * 344)
    assert flat(ops.max_pool3d_grad(x, grad, 7, 1, 3)) == flat(result)


@pytest.mark.parametrize("boxes", [[], np.empty((0, 5), np.float32)], ids=["list", "array"])
def test_no_boxes(ops, boxes):
    x = ramp(4, 4)
    pooled, indices = ops.roi_pool(x, boxes, 2, return_indices=True)
    assert pooled.shape == ops.roi_align(x, boxes, 2).shape == (0, 1, 2, 2)
    assert ops.multilevel_roi_align([x], boxes, 2, [1], levels=[]).shape == (0, 1, 2, 2)
    assert_array_equal(ops.roi_align_backward(pooled, boxes, x.shape), 0 * x)
    assert_array_equal(ops.roi_pool_backward(pooled, boxes, indices, x.shape), 0 * x)


def test_empty_batch(ops):
    assert ops.max_pool2d(np.empty((0, 3, 4, 4), np.float32), 2).shape == (0, 3, 2, 2)


def test_cann_roi_pooling():
    result = poolkit.cann.roi_pooling(
        ramp(4, 8),
        np.float32([[0, 0, 0, 3, 4]]),
        np.int32([1]),
        pooled_h=1,
        pooled_w=2,
        spatial_scale_h=0.5,
        spatial_scale_w=1.0,
    )
    assert flat(result) == [18, 20]


def test_cann_roi_align():
    result = poolkit.cann.roi_align(ramp(4, 4), np.float32([[0, 2, 2, 6, 6]]), 1, 2, 0.5, 1, True)
    assert (result.shape, flat(result)) == ((1, 1, 1, 2), [8, 9])


def test_cann_max_pool_strides_by_one_and_orders_pads_top_left_bottom_right():
    assert flat(poolkit.cann.max_pool(ramp(2, 3)[0], [2])) == [5, 6]
    assert flat(poolkit.cann.max_pool(ramp(2, 3), [2], [2], pads=[0, 1, 0, 0])) == [4, 6]
    assert flat(poolkit.cann.max_pool(ramp(2, 3), [2], [2], ceilMode=7)) == [5, 6]


@pytest.mark.parametrize("padding", ["SAME", "VALID", "CALCULATED"])
def test_cann_max_pool3d_grad_in_both_formats(padding):
    x = np.random.default_rng(0).normal(size=(2, 3, 5, 4, 7)).astype(np.float32)
    native = {"SAME": "same", "VALID": "valid", "CALCULATED": (1, 0, 1)}[padding]
    y = poolkit.reference.max_pool3d(x, (2, 2, 3), 2, native)
    expected = poolkit.reference.max_pool3d_grad(x, y + 1, (2, 2, 3), 2, native)
    pads = [1, 1, 0, 0, 1, 1]
    planar = poolkit.cann.max_pool3d_grad(
        x, y, y + 1, [1, 1, 2, 2, 3], [1, 1, 2, 2, 2], padding, pads
    )
    assert_array_equal(planar, expected)

    arrays = [np.ascontiguousarray(np.moveaxis(array, 1, -1)) for array in (x, y, y + 1)]
    last = poolkit.cann.max_pool3d_grad(
        *arrays, [1, 2, 2, 3, 1], [1, 2, 2, 2, 1], padding, pads, "NDHWC"
    )
    assert last.flags.c_contiguous
    assert_array_equal(last, np.moveaxis(expected, 1, -1))


def test_roi_align_crops_an_image_of_bytes_to_floats_or_to_bytes():
    image, box = ramp(2, 3, dtype=np.uint8), [[0, 0, 0, 3, 1]]
    crop = poolkit.roi_align(image, box, (1, 2), aligned=True, sampling_ratio=1)
    assert crop.dtype == np.float32
    assert crop.ravel().tolist() == [1.25, 2.75]
    out = np.empty(crop.shape, np.uint8)
    poolkit.roi_align(image, box, (1, 2), aligned=True, sampling_ratio=1, out=out)
    assert out.ravel().tolist() == [1, 3]
