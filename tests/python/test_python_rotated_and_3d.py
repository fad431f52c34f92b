"""Each function and option of rotated and 3D ROIAlign reaches the right computation."""

import math
import re

import numpy as np
import pytest
from test_python_values import FLOATS, flat, ones, ramp

import poolkit

TURNED, TURNED_BACK = [10, 6, 11, 7], [7, 11, 6, 10]


@pytest.mark.parametrize(
    ("box", "options", "expected"),
    [
        ((2, 2, 2, 2, 0), {}, [6, 7, 10, 11]),
        ((2, 2, 2, 2, 90), {}, TURNED),
        ((2, 2, 2, 2, 90), {"clockwise": True}, TURNED_BACK),
        ((2, 2, 2, 2, math.pi / 2), {"radians": True}, TURNED),
        ((2, 2, 2, 2, math.pi / 2), {"radians": True, "clockwise": True}, TURNED_BACK),
        ((2, 2, 2, 2, 90), {"aligned": False}, [12.5, 8.5, 13.5, 9.5]),
        ((4, 4, 4, 4, 90), {"spatial_scale": 0.5}, TURNED),
    ],
)
def test_rotated_options(ops, box, options, expected):
    pooled = ops.roi_align_rotated(ramp(4, 4), [[0, *box]], 2, sampling_ratio=1, **options)
    assert flat(pooled) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("corners", "size", "scale", "expected"),
    [
        ((2, 1, 0, 3, 2, 1), 1, 1, [7]),
        ((0, 0, 0, 4, 3, 2), (2, 1, 2), 1, [5.5, 7.5, 17.5, 19.5]),
        ((8, 2, 0, 12, 4, 1), 1, (1, 0.5, 0.25), [7]),
    ],
)
def test_boxes_start_with_x_and_options_with_depth(ops, dtype, corners, size, scale, expected):
    pooled = ops.roi_align3d(ramp(2, 3, 4, dtype=dtype), [[0, *corners]], size, scale, 1, True)
    assert (pooled.dtype, flat(pooled)) == (dtype, expected)


def test_a_volume_is_not_aligned_by_default(ops):
    assert flat(ops.roi_align3d(ramp(2, 2, 2), [[0, 0, 0, 0, 1, 1, 1]], 1)) == [4.5]


ROTATED = np.array([[0, 7, 9, 11, 5, 0.6], [1, 2, 12, 6, 14, -2], [1, 9, 3, 0.5, 1, 1]])
CUBOIDS = np.array([[0, 1, 2, 0, 11, 15, 6], [1, -3, 0, 2, 6, 7, 9], [1, 4, 4, 4, 5, 9, 5]])
KINDS = pytest.mark.parametrize(
    ("name", "shape", "boxes", "size", "options"),
    [
        ("roi_align_rotated", (2, 3, 9, 7), ROTATED, (2, 4), {"radians": True, "clockwise": True}),
        ("roi_align_rotated", (2, 3, 9, 7), ROTATED, (3, 1), {"aligned": False}),
        ("roi_align3d", (2, 3, 5, 9, 7), CUBOIDS, (3, 2, 4), {"spatial_scale": (1, 0.5, 0.25)}),
        ("roi_align3d", (2, 3, 5, 9, 7), CUBOIDS, 2, {"sampling_ratio": 3, "aligned": True}),
    ],
)


@KINDS
def test_backward_is_the_transpose(ops, name, shape, boxes, size, options):
    rng, boxes = np.random.default_rng(0), boxes.astype(np.float64)
    x = rng.normal(size=shape)
    pooled = getattr(ops, name)(x, boxes, size, **options)
    grad = rng.normal(size=pooled.shape)
    back = getattr(ops, f"{name}_backward")(grad, boxes, shape, **options)
    assert np.vdot(x, back) == pytest.approx(np.vdot(pooled, grad), rel=1e-12)


@KINDS
def test_boxes_may_come_image_by_image(name, shape, boxes, size, options):
    x, pool = np.random.default_rng(0).normal(size=shape), getattr(poolkit, name)
    pooled = pool(x, boxes.tolist(), size, **options)
    assert np.array_equal(pool(x, [boxes[:1, 1:], boxes[1:, 1:]], size, **options), pooled)
    assert np.array_equal(pool(x, [[], boxes[1:, 1:]], size, **options), pooled[1:])
    assert pool(x, [], size, **options).shape == (0, *pooled.shape[1:])


@pytest.mark.parametrize(
    ("rule", "levels"),
    [
        ({}, [2, 0, 1]),
        ({"canonical_size": 112}, [2, 1, 2]),
        ({"canonical_level": 3}, [1, 0, 0]),
        ({"levels": [0, 2, 2]}, [0, 2, 2]),
    ],
)
def test_a_rotated_pyramid_pools_each_box_from_its_level(ops, rule, levels):
    rng, scales = np.random.default_rng(0), [1 / 8, 1 / 16, 1 / 32]
    maps = [rng.normal(size=(1, 2, 64 >> level, 64 >> level)) for level in range(3)]
    boxes = np.array([[0, 250, 260, w, h, 0.7] for w, h in [(896, 224), (111, 448), (448, 112)]])
    turn = {"sampling_ratio": 2, "aligned": False, "radians": True, "clockwise": True}
    pooled = ops.multilevel_roi_align_rotated(maps, [boxes[:, 1:]], (2, 3), scales, **turn, **rule)
    shapes = [x.shape for x in maps]
    grads = ops.multilevel_roi_align_rotated_backward(pooled, boxes, shapes, scales, **turn, **rule)
    for level, (x, scale) in enumerate(zip(maps, scales, strict=True)):
        own = np.equal(levels, level)
        alone = ops.roi_align_rotated(x, boxes[own], (2, 3), scale, **turn)
        assert np.array_equal(pooled[own], alone)
        back = ops.roi_align_rotated_backward(alone, boxes[own], x.shape, scale, **turn)
        assert np.array_equal(grads[level], back)


@pytest.mark.parametrize(
    ("pool", "axes", "rows", "message"),
    [
        (poolkit.roi_align_rotated, 2, [[0, 2, 2, 2, 2, 0], [1, 2, 2, 2, 2, 0]], "boxes row 1"),
        (poolkit.roi_align_rotated, 2, [[0, 2, 2, 2, 2, 0], [0, 2, 2, -1, 2, 0]], "boxes row 1"),
        (poolkit.roi_align_rotated, 2, [[0, 2, 2, 2, 2, 0], [0, *[2] * 4, np.nan]], "boxes row 1"),
        (poolkit.roi_align_rotated, 2, [[0, 0, 0, 2, 2]] * 2, "boxes has shape [2, 5]"),
        (poolkit.roi_align_rotated, 2, [np.ones((2, 4))], "[2, 4], but must be [L, 5]"),
        (poolkit.roi_align3d, 3, [[0] * 7, [-1, 0, 0, 0, 2, 2, 2]], "boxes row 1"),
        (poolkit.roi_align3d, 3, [[0] * 7, [0, 0, 0, 0, 2, 2, np.inf]], "boxes row 1"),
        (poolkit.roi_align3d, 3, [[0] * 6] * 2, "boxes has shape [2, 6]"),
        (poolkit.roi_align3d, 2, [[0] * 7] * 2, "x has shape [1, 1, 4, 4]"),
    ],
)
def test_bad_boxes_are_named_and_nothing_is_written(pool, axes, rows, message):
    out = np.full((2, 1, *[2] * axes), 7, np.float32)
    with pytest.raises(ValueError, match=re.escape(message)):
        pool(ones(*[4] * axes), rows, 2, out=out)
    assert (out == 7).all()
