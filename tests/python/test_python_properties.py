"""Any call gives the reference's result on dense copies, or is refused with a named error."""

import inspect
import itertools

import ml_dtypes
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import poolkit

seeded = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
floats = st.sampled_from([np.float32, np.float16, ml_dtypes.bfloat16, np.float64])
channels = st.sampled_from([1, 3, 8, 17, 33])


@st.composite
def views(draw, shape, dtype):
    """Small integers, so that maxima tie, in any order of axes and with any steps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    stored = rng.integers(-9, 9, [shape[axis] * abs(steps[axis]) for axis in order]).astype(dtype)
    return stored.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]


@st.composite
def region_calls(draw):
    shape = (2, draw(channels), draw(st.integers(1, 12)), draw(st.integers(1, 12)))
    corner = st.floats(-8, 24, width=32)
    boxes = draw(st.lists(st.tuples(st.integers(0, 1), corner, corner, corner, corner), max_size=5))
    return {
        "x": draw(views(shape, draw(floats))),
        "boxes": np.float32(boxes).reshape(-1, 5),
        "output_size": draw(st.tuples(st.integers(1, 4), st.integers(1, 4))),
        "spatial_scale": draw(st.sampled_from([1, 0.5, 0.3])),
    }


@st.composite
def window_calls(draw):
    axes = draw(st.integers(1, 3))

    def per_axis(values):
        return [draw(values) for _ in range(axes)]

    kernel, dilation = per_axis(st.integers(1, 3)), per_axis(st.integers(1, 2))
    spatial = [(k - 1) * d + draw(st.integers(1, 6)) for k, d in zip(kernel, dilation, strict=True)]
    leading = draw(st.sampled_from([[], [0], [1], [2]]))
    return {
        "x": draw(views([*leading, draw(channels), *spatial], draw(floats))),
        "kernel_size": kernel,
        "stride": per_axis(st.integers(1, 3)),
        "padding": per_axis(st.tuples(st.integers(0, 2), st.integers(0, 2))),
        "dilation": dilation,
    }


def numpy_max_pool(x, kernel_size, stride, padding, dilation):
    axes = tuple(range(-len(kernel_size), 0))
    pads = [(0, 0)] * (x.ndim - len(axes)) + padding
    padded = np.pad(x.astype(np.float64), pads, constant_values=-np.inf)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel_size, dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, axes)
    return windows[(..., *(slice(None, None, step) for step in stride + dilation))].max(axes)


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    assert_array_equal(actual.astype(np.float64), expected.astype(np.float64), strict=True)


def dense(call):
    return call | {"x": np.ascontiguousarray(call["x"])}


@seeded
@given(region_calls(), st.integers(-1, 3), st.booleans(), st.sampled_from(["avg", "max"]))
def test_roi_align(call, sampling_ratio, aligned, mode):
    call |= {"sampling_ratio": sampling_ratio, "aligned": aligned, "mode": mode}
    assert_same(poolkit.roi_align(**call), poolkit.reference.roi_align(**dense(call)))


@seeded
@given(region_calls())
def test_roi_pool_and_its_gradient(call):
    values, indices = poolkit.roi_pool(**call, return_indices=True)
    expected = poolkit.reference.roi_pool(**dense(call), return_indices=True)
    assert_same(values, expected[0])
    assert_same(indices, expected[1])
    backward = values, call["boxes"], indices, call["x"].shape, call["spatial_scale"]
    assert_same(
        poolkit.roi_pool_backward(*backward), poolkit.reference.roi_pool_backward(*backward)
    )


@seeded
@given(window_calls(), st.sampled_from(["plane", "window"]))
def test_max_pool_and_its_gradient(call, kind):
    name = f"max_pool{len(call['kernel_size'])}d"
    x = call.pop("x")
    expected = numpy_max_pool(x, **call).astype(x.dtype)
    assert_same(getattr(poolkit, name)(x, **call), expected)

    gradients = []
    for ops, input in ((poolkit, x), (poolkit.reference, np.ascontiguousarray(x))):
        values, indices = getattr(ops, name)(input, **call, return_indices=True, index_kind=kind)
        assert_same(values, expected)
        backward = getattr(ops, f"{name}_backward")
        gradients.append(backward(np.ones_like(values), indices, x.shape, **call, index_kind=kind))
    assert_same(*gradients)


scalars = st.sampled_from(
    [0, 1, 2, -1, 2**31, 2**63, -(2**63), 0.5, 1e300, np.inf, np.nan, None, True, "", "max", b"1"]
)
junk_arrays = st.builds(
    np.ones,
    st.lists(st.integers(0, 5), max_size=6),
    st.sampled_from(["f4", "f2", ">f8", "u1", "i8", "?", "c8", "O", "S2", "M8[s]"]),
)
junk = st.one_of(
    scalars, junk_arrays, st.lists(scalars | st.lists(scalars, max_size=3), max_size=6)
)
PLANE, VOLUME = np.ones((1, 2, 4, 4), np.float32), np.ones((1, 2, 4, 4, 4), np.float32)
BOXES, INDICES = [[0, 0, 0, 2, 2]], np.zeros(PLANE.shape, np.int64)
LEGAL_CALLS = {
    "roi_align": (PLANE, BOXES, 2),
    "roi_align_backward": (PLANE, BOXES, PLANE.shape),
    "multilevel_roi_align": ([PLANE], BOXES, 2, [1]),
    "multilevel_roi_align_backward": (PLANE, BOXES, [PLANE.shape], [1]),
    "roi_pool": (PLANE, BOXES, 2),
    "roi_pool_backward": (PLANE, BOXES, INDICES, PLANE.shape),
    "max_pool2d": (PLANE, 2),
    "max_pool2d_backward": (PLANE, INDICES, PLANE.shape, 1),
    "max_pool3d_grad": (VOLUME, VOLUME, 1),
}


def outcome(function, arguments):
    try:
        result = function(**arguments)
    except (TypeError, ValueError) as error:
        return error
    return list(result) if isinstance(result, list | tuple) else [result]


@settings(seeded, max_examples=60)
@given(junk)
def test_junk_in_any_argument_is_computed_or_refused_by_rule(value):
    for name, legal in LEGAL_CALLS.items():
        signature = inspect.signature(getattr(poolkit, name))
        for argument in signature.parameters:
            arguments = signature.bind(*legal).arguments | {argument: value}
            actual = outcome(getattr(poolkit, name), arguments)
            expected = outcome(getattr(poolkit.reference, name), arguments)
            if isinstance(expected, Exception):
                assert repr(actual) == repr(expected)
                assert ", but " in str(actual), (name, argument)
            else:
                for pair in itertools.zip_longest(actual, expected):
                    assert_same(*pair)
