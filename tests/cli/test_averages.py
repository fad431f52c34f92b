"""poolkit run and check for averages, adaptive pools and unpooling."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).standard_normal((2, 3, 9, 10), np.float32)
MAXIMA, INDICES = poolkit.max_pool2d(X, 2, return_indices=True)
UNPOOL = "max_unpool --x maxima.npy --indices indices.npy --kernel-size 2"


def nhwc(array):
    return np.moveaxis(array, 1, -1)


@pytest.mark.parametrize("layout", ["planar", "channels_last"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "avg_pool --x x.npy --kernel-size 3 --stride 2 --pads 0 1 2 0 --dilation 1 2 "
            "--ceil-mode --no-count-include-pad",
            poolkit.avg_pool2d(X, 3, 2, [(0, 2), (1, 0)], True, False, dilation=(1, 2)),
        ),
        ("avg_pool --x x.npy --kernel-size 2 --padding 1", poolkit.avg_pool2d(X, 2, None, 1)),
        ("avg_pool --x x.npy --kernel-size 2 --divisor-override 1", 4 * poolkit.avg_pool2d(X, 2)),
        ("adaptive_avg_pool --x x.npy --output-size 4", poolkit.adaptive_avg_pool2d(X, 4)),
        ("adaptive_max_pool --x x.npy --output-size none 1", X.max(-1, keepdims=True)),
        (f"{UNPOOL} --output-size 9 10", poolkit.max_unpool2d(MAXIMA, INDICES, 2, 2, 0, X.shape)),
    ],
)
def test_run_and_then_check(command, line, expected, layout):
    stored = nhwc if layout == "channels_last" else np.asarray
    files = {"x": stored(X), "maxima": stored(MAXIMA), "indices": stored(INDICES)}
    assert command(f"run {line} --layout {layout} --out y.npy", **files).status == 0
    assert_array_equal(np.load("y.npy"), stored(expected))
    check = f"check {line} --layout {layout} --actual y.npy"
    assert command(check).status == 0
    assert "None of the usual" in command(check, y=stored(expected) + 1).out


def test_the_count_of_sizes_gives_the_axes(command):
    command("run adaptive_max_pool --x x.npy --output-size 1 1 1 --out y.npy", x=X)
    assert_array_equal(np.load("y.npy"), X.max((1, 2, 3), keepdims=True))


def test_raw_indices_are_int64_in_the_shape_of_x(command):
    np.int64([3, 0]).tofile("i.bin")
    command(
        "run max_unpool --x x.npy --indices i.bin --kernel-size 2 --out y.npy",
        x=np.float32([[5, 7]]),
    )
    assert np.load("y.npy").tolist() == [[7, 0, 0, 5]]


@pytest.mark.parametrize(
    ("line", "x", "actual", "cause"),
    [
        ("avg_pool --kernel-size 2 --padding 1", [1, 2, 3], [1, 2.5], "(--no-count-include-pad)"),
        ("avg_pool --kernel-size 2 --ceil-mode", [1, 2, 3], [1.5, 1.5], "(--divisor-override 2)"),
        ("avg_pool --kernel-size 2 --divisor-override 1", [1, 2], [1.5], "divisor ignored"),
        ("adaptive_avg_pool --output-size 4", [1, 2, 3, 4, 5, 6], [2, 3, 4, 5], "in place of bins"),
        ("adaptive_max_pool --output-size 4", [1, 2, 3, 4, 5, 6], [3, 4, 5, 6], "in place of bins"),
        ("max_unpool --indices i.npy --kernel-size 2", [5, 7], [0, 5, 0, 0], "the first of equal"),
        ("avg_pool --kernel-size 3", [1, 1e-4, -1], [1.003e-4 / 3], "summation order"),
        ("adaptive_avg_pool --output-size 1", [1, 1e-4, -1], [1.003e-4 / 3], "summation order"),
    ],
)
def test_a_failed_check_names_the_cause(command, line, x, actual, cause):
    files = {"x": np.float32([x]), "y": np.float32([actual]), "i": np.int64([[1, 1]])}
    status, out, _ = command(f"check {line} --x x.npy --actual y.npy", **files)
    assert status == 1 and cause in out.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("avg_pool --x x.npy --kernel-size 2 --divisor-override 0", "divisor_override is 0"),
        ("avg_pool --x indices.npy --kernel-size 2", "indices.npy: x has type int64"),
        ("adaptive_avg_pool --x x.npy --output-size -1", "output_size is"),
        ("adaptive_max_pool --x x.npy --output-size all", "--output-size: invalid"),
        (f"{UNPOOL} --output-size 2", "indices.npy: indices[0, 0, 0, "),
        ("max_unpool --x x.npy --indices indices.npy --kernel-size 2", "indices.npy: indices has"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(f"run {line} --out y.npy", x=X, maxima=MAXIMA, indices=INDICES)
