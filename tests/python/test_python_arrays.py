"""How arrays cross into the library and back."""

import sys
import tracemalloc
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).normal(size=(2, 8, 30, 34)).astype(np.float32)
BOXES = np.float32([[1, 1, 2, 20, 25], [0, 3, 0, 9, 7]])


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def is_channels_last(array):
    return np.moveaxis(array, 1, -1).flags.c_contiguous


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def unaligned(array):
    view = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def odd_strides(array):
    view = np.empty(array.shape, [("value", array.dtype), ("gap", np.uint8)])["value"]
    view[...] = array
    return view


def byte_swapped(array):
    return array.astype(array.dtype.newbyteorder())


IN_PLACE = {
    "planar": lambda array: array,
    "channels_last": channels_last,
    "fortran": np.asfortranarray,
    "read_only": read_only,
    "negative": lambda array: np.flip(np.flip(array).copy()),
    "sliced": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "broadcast": lambda array: np.broadcast_to(array[:1], array.shape),
}
COPIED = {"unaligned": unaligned, "odd_strides": odd_strides, "byte_swapped": byte_swapped}


class Foreign:
    """An array that offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class WithNamespace(Foreign):
    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=lambda array: WithNamespace(np.from_dlpack(array)))


class Unversioned(Foreign):
    """Before DLPack 1.0, an export could not say that it is read-only."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Indexable(Unversioned):
    """As an Arrow array is."""

    def __getitem__(self, index):
        return self.array[index]


class Assignable(Indexable):
    def __setitem__(self, index, values):
        self.array[index] = values


class Immutable(Assignable):
    """As a JAX array is."""

    def __setitem__(self, index, values):
        raise TypeError("arrays are immutable")


class ExportsCopies(Foreign):
    def __dlpack__(self, copy=None, **options):
        if copy is False:
            raise BufferError("it can only be copied")
        return self.array.__dlpack__(copy=True, **options)


@pytest.mark.parametrize("form", IN_PLACE | COPIED)
def test_every_view_gives_the_result_of_its_dense_copy(form):
    x, boxes = map((IN_PLACE | COPIED)[form], (X, BOXES))
    dense, dense_boxes = (np.array(array, np.float32, order="C") for array in (x, boxes))
    assert_array_equal(poolkit.max_pool2d(x, 3, 2, 1), poolkit.max_pool2d(dense, 3, 2, 1))
    for pool in (poolkit.roi_align, poolkit.roi_pool):
        assert_array_equal(pool(x, boxes, 3), pool(dense, dense_boxes, 3), strict=True)


@pytest.mark.parametrize("form", [*IN_PLACE, "dlpack"])
def test_input_is_not_copied(form):
    x = IN_PLACE.get(form, Foreign)(X)
    poolkit.reference.roi_align(x, BOXES, 1)
    tracemalloc.start()
    try:
        poolkit.reference.roi_align(x, BOXES, 1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_max_pooling_keeps_the_layout_and_roi_results_are_planar():
    x = channels_last(X)
    values, indices = poolkit.max_pool2d(x, 2, return_indices=True)
    gradient = poolkit.max_pool2d_backward(values, indices, x.shape, 2)
    assert all(map(is_channels_last, (values, indices, gradient)))
    values, indices = poolkit.max_pool2d(x, x.shape[2:], return_indices=True)
    assert [2 * stride for stride in values.strides] == list(indices.strides)
    assert poolkit.max_pool2d(X, 2).flags.c_contiguous
    assert poolkit.roi_align(x, BOXES, 3).flags.c_contiguous


@pytest.mark.parametrize("form", ["planar", "channels_last", "negative", "sliced", *COPIED])
def test_out_is_filled_and_returned(form):
    expected = poolkit.roi_align(X, BOXES, 3)
    out = (IN_PLACE | COPIED)[form](np.full_like(expected, np.nan))
    assert poolkit.roi_align(X, BOXES, 3, out=out) is out
    assert_array_equal(out, expected)

    gradient = (IN_PLACE | COPIED)[form](np.full_like(X, np.nan))
    assert poolkit.roi_align_backward(out, BOXES, X.shape, out=gradient) is gradient
    assert_array_equal(gradient, poolkit.roi_align_backward(expected, BOXES, X.shape))


def test_out_may_hold_the_indices_too():
    values, indices = poolkit.max_pool2d(X, 2, return_indices=True)
    out = np.empty_like(values), np.empty(indices.shape, np.int32)
    both = poolkit.max_pool2d(X, 2, return_indices=True, out=out)
    assert both[0] is out[0] and both[1] is out[1]
    assert_array_equal(out[1], indices)
    first, fresh = poolkit.max_pool2d(X, 2, return_indices=True, out=out[0])
    assert first is out[0]
    assert_array_equal(fresh, indices, strict=True)


def test_out_of_a_pyramid_gradient_is_a_list():
    arguments = poolkit.roi_align(X, BOXES, 3), BOXES, [X.shape] * 2, [1, 0.5]
    out = [np.full_like(X, np.nan), channels_last(np.full_like(X, np.nan))]
    poolkit.multilevel_roi_align_backward(*arguments, levels=[1, 0], out=out)
    assert_array_equal(out, poolkit.multilevel_roi_align_backward(*arguments, levels=[1, 0]))


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (read_only, "out is read-only"),
        (lambda array: Foreign(read_only(array)), "out is read-only"),
        (lambda array: np.lib.stride_tricks.as_strided(array, strides=[0] * 4), "not overlap"),
    ],
)
def test_out_that_cannot_be_written_is_refused(form, message):
    with pytest.raises(ValueError, match=message):
        poolkit.max_pool2d(X, 1, out=form(np.empty_like(X)))


@pytest.mark.parametrize("kind", [Immutable, Indexable, ExportsCopies])
def test_an_array_that_may_be_immutable_is_read_but_not_written(kind):
    values, indices = poolkit.max_pool2d(kind(X), 1, return_indices=True)
    out, index_out = np.zeros_like(values), np.zeros_like(indices)
    for call in (
        lambda: poolkit.max_pool2d(X, 1, out=kind(out)),
        lambda: poolkit.max_pool2d(X, 1, return_indices=True, out=(out, kind(index_out))),
        lambda: poolkit.reference.max_pool2d_backward(X, indices, X.shape, 1, out=kind(out)),
    ):
        with pytest.raises(ValueError, match="is read-only"):
            call()
    assert not out.any() and not index_out.any()


@pytest.mark.parametrize("kind", [Assignable, Unversioned])
def test_a_mutable_array_is_written_through_old_dlpack(kind):
    assert_array_equal(poolkit.max_pool2d(X, 1, out=kind(np.zeros_like(X))).array, X)


@pytest.mark.parametrize("form", [np.float16, np.ndarray.tolist, Foreign])
def test_every_roi_function_takes_one_array_of_boxes_an_image(form):
    rows, per_image = BOXES[::-1], [form(BOXES[1:, 1:]), form(BOXES[:1, 1:])]
    y, indices = poolkit.roi_pool(X, rows, 2, return_indices=True)
    bins = {"pooled_h": 2, "pooled_w": 2, "spatial_scale_h": 1, "spatial_scale_w": 1}
    for pool in (
        lambda boxes: poolkit.roi_align(X, boxes, 2),
        lambda boxes: poolkit.roi_align_backward(y, boxes, X.shape),
        lambda boxes: poolkit.multilevel_roi_align([X], boxes, 2, [1]),
        lambda boxes: poolkit.multilevel_roi_align_backward(y, boxes, [X.shape], [1]),
        lambda boxes: poolkit.reference.roi_pool(X, boxes, 2),
        lambda boxes: poolkit.roi_pool_backward(y, boxes, indices, X.shape),
        lambda boxes: poolkit.cann.roi_align(X, boxes, 2, 2, 1),
        lambda boxes: poolkit.cann.roi_pooling(X, boxes, **bins),
    ):
        assert_array_equal(pool(per_image), pool(rows), strict=True)


def test_a_list_of_boxes_is_not_rounded_to_a_specifications_narrow_type():
    with pytest.raises(ValueError, match="boxes has numbers that float16 would round"):
        poolkit.cann.roi_align(X.astype(np.float16), [[0, 0.4999, 0, 1, 1]], 2, 2, 1)


def test_out_may_not_overlap_the_input():
    x = X.copy()
    with pytest.raises(ValueError, match="out overlaps x"):
        poolkit.max_pool2d(x, 3, 1, 1, out=x)
    assert_array_equal(x, X)


def test_dlpack_arrays_come_back_as_their_own_kind():
    x = channels_last(X)
    results = poolkit.max_pool2d(WithNamespace(read_only(x)), 2, return_indices=True)
    for result, expected in zip(
        results, poolkit.max_pool2d(x, 2, return_indices=True), strict=True
    ):
        assert type(result) is WithNamespace
        assert_array_equal(result.array, expected, strict=True)
        assert is_channels_last(result.array)


def test_a_package_with_from_dlpack_gets_its_own_kind(monkeypatch):
    kind = type("Array", (Foreign,), {"__module__": "arrays.core"})
    package = types.SimpleNamespace(from_dlpack=lambda array: kind(np.from_dlpack(array)))
    monkeypatch.setitem(sys.modules, "arrays", package)
    assert type(poolkit.max_pool2d(kind(X), 2)) is kind


def test_a_bare_dlpack_producer_gets_numpy_and_may_be_written_to():
    expected = poolkit.max_pool2d(X, 2)
    assert_array_equal(poolkit.max_pool2d(Foreign(X), 2), expected, strict=True)
    out = Foreign(np.empty_like(expected))
    assert poolkit.max_pool2d(X, 2, out=out) is out
    assert_array_equal(out.array, expected)


def test_dlpack_arrays_of_other_devices_and_types_are_refused():
    on_gpu = type("OnGpu", (Foreign,), {"__dlpack_device__": lambda self: (2, 0)})
    with pytest.raises(TypeError, match="x is on DLPack device type 2"):
        poolkit.max_pool2d(on_gpu(X), 2)
    with pytest.raises(TypeError, match="x has type DLPack code 5 of 64 bits"):
        poolkit.max_pool2d(Foreign(X.astype(np.complex64)), 2)
    with pytest.raises(TypeError, match="x offers DLPack, but failed"):
        poolkit.max_pool2d(Foreign(byte_swapped(X)), 2)


def test_calls_keep_no_reference_to_their_arguments():
    x = X.copy()
    before = sys.getrefcount(x)
    poolkit.max_pool2d(x, 2)
    poolkit.max_pool2d(Foreign(x), 2)
    assert sys.getrefcount(x) == before
