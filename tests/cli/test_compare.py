"""poolkit.testing.compare against values worked out from the standard."""

import ml_dtypes
import numpy as np
import pytest

from poolkit.testing import Difference, compare


def test_the_measures_follow_the_formula():
    result = compare(np.array([[3.0, -4.0, 1e-7]]), np.array([[2.0, -4.0, 0.0]]))
    half = 1 / (2 + 1e-7)
    assert (result.mere, result.mare) == ((half + 1) / 3, 1)
    assert result.errors.tolist() == [[half, 0, 1]]
    assert result.worst == (Difference((0, 2), 1e-7, 0, 1), Difference((0, 0), 3, 2, half))
    assert not result


@pytest.mark.parametrize(
    ("dtype", "threshold"),
    [(np.float32, 2**-13), (np.float64, 2**-13), (np.float16, 2**-10), (ml_dtypes.bfloat16, 2**-7)],
)
def test_each_threshold_from_both_sides(dtype, threshold):
    golden = np.ones(100)
    first = np.arange(100) == 0
    assert compare(golden + 0.99 * threshold, golden, dtype=dtype)
    assert not compare(golden + 1.01 * threshold, golden, dtype=dtype)
    assert compare(golden + 9.9 * threshold * first, golden, dtype=np.dtype(dtype))
    assert not compare(golden + 10.1 * threshold * first, golden, dtype=np.dtype(dtype).name)
    assert compare(golden.astype(dtype), golden).mere_threshold == threshold
    assert compare(golden, golden.astype(dtype)).mare_threshold == 10 * threshold


@pytest.mark.parametrize(
    ("actual", "golden", "mismatches"),
    [
        (np.nan, np.nan, (0, 0)),
        (-np.inf, -np.inf, (0, 0)),
        (0.0, -0.0, (0, 0)),
        (np.nan, 1, (1, 0)),
        (1, np.nan, (1, 0)),
        (np.inf, np.nan, (1, 0)),
        (np.inf, -np.inf, (0, 1)),
        (1e38, np.inf, (0, 1)),
        (np.inf, 1, (0, 1)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_nan_and_inf_must_match_and_leave_the_measures_alone(actual, golden, mismatches):
    result = compare([actual, 2.0], [golden, 2.0])
    assert (result.nan_mismatches, result.inf_mismatches) == mismatches
    assert (result.passed, result.mere, result.mare) == (mismatches == (0, 0), 0, 0)


def test_a_threshold_takes_the_place_of_the_standard():
    near = np.nextafter(np.ones(3), 2)
    assert compare(near, np.ones(3)) and not compare(near, np.ones(3), threshold=0)
    assert compare([1.05], [1.0], threshold=0.1).mare_threshold == 1
    with pytest.raises(ValueError, match="threshold is nan"):
        compare(near, near, threshold=np.nan)


def test_integers_must_be_equal_even_beyond_float64():
    assert compare([2**60, 7], [2**60, 7])
    assert not compare([2**60 + 1, 7], [2**60, 7])


def test_empty_arrays_scalars_and_views():
    assert compare(np.empty((0, 3)), np.empty((0, 3)))
    assert compare(2.0, 1.0).worst[0].index == ()
    actual = np.zeros((2, 3))
    actual[0, 2] = 1
    assert compare(actual.T, np.zeros((2, 3)).T).worst[0].index == (2, 0)


def test_shapes_are_not_broadcast_and_types_are_checked():
    with pytest.raises(ValueError, match=r"actual has shape \[1\], but must have golden's, \[3\]"):
        compare(np.ones(1), np.ones(3))
    with pytest.raises(TypeError, match="golden has type complex128"):
        compare(np.ones(1), np.ones(1, complex))
    with pytest.raises(TypeError, match="dtype has type float8"):
        compare(np.ones(1), np.ones(1), dtype="float8")
