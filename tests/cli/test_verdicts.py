"""Which standard applies to a result, and where a failed check says that the errors are."""

import ml_dtypes
import numpy as np
import pytest

import poolkit

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 72, 12, 14), np.float32)
BOXES = np.float32([[0, 1, 2, 11, 10], [1, 3, 0.5, 13, 9], [1, 0, 4, 6, 11]])
DY = RANDOM.standard_normal((3, 72, 5, 5), np.float32)
ROI = "--boxes b.npy --output-size 5"
WINDOW = "--kernel-size 3 --stride 2 --padding 1"
MAXIMA, INDICES = poolkit.max_pool2d(X, 3, 2, 1, return_indices=True)


@pytest.fixture
def check(command):
    return lambda options, actual, **arrays: (
        command(
            f"check {options} --x x.npy --actual y.npy --json",
            **{"x": X, "b": BOXES} | arrays,
            y=actual,
        ).json
    )


@pytest.mark.parametrize(
    ("options", "x", "golden"),
    [
        (f"max_pool {WINDOW}", X, MAXIMA),
        (f"roi_pool {ROI}", X, poolkit.roi_pool(X, BOXES, 5)),
        ("adaptive_max_pool --output-size 1", X, X.max((2, 3), keepdims=True)),
        (
            f"max_unpool --indices i.npy {WINDOW} --output-size 12 14",
            MAXIMA,
            poolkit.max_unpool2d(MAXIMA, INDICES, 3, 2, 1, X.shape),
        ),
    ],
)
def test_a_selection_must_be_exact_unless_a_threshold_is_chosen(check, options, x, golden):
    actual = golden.copy()
    actual.flat[actual.argmax()] *= 1 + 2**-22
    report = check(options, actual, x=x, i=INDICES)
    assert not report["passed"] and 0 < report["mare"] < 1e-6
    for threshold, passed in {"specification": True, "1e-7": True, "1e-9": False}.items():
        assert check(f"{options} --threshold {threshold}", actual, x=x)["passed"] == passed


def test_a_sum_is_exact_only_on_request(check):
    actual = np.nextafter(poolkit.roi_align(X, BOXES, 5), np.inf)
    assert check(f"roi_align {ROI}", actual)["passed"]
    assert not check(f"roi_align {ROI} --threshold exact", actual)["passed"]


def test_a_gradient_may_round_otherwise_but_no_more(command):
    wide = poolkit.roi_align_backward(DY.astype(np.float64), BOXES, X.shape).astype(np.float32)
    line = (
        f"check roi_align_backward {ROI} --x-shape 2,72,12,14 --grad-output dy.npy --actual y.npy"
    )
    status, out, _ = command(line, b=BOXES, dy=DY, y=wide)
    assert status == 0 and "differ only by rounding" in out
    assert command(f"{line} --threshold specification").status == 1
    wide[1, 5, 6, 7] *= 1.01
    assert command(line, y=wide).status == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"roi_align_backward {ROI} --grad-output dy.npy", "--x or --x-shape is required"),
        (
            f"roi_align_backward {ROI} 4 --x x.npy --grad-output dy.npy",
            "dy.npy: grad_output has shape",
        ),
        (f"roi_align_backward {ROI} --mode max --x x.npy --grad-output dy.npy", "only 'avg'"),
    ],
)
def test_a_gradient_that_cannot_be_computed(refusal, line, cause):
    assert cause in refusal(f"run {line} --out y.npy", x=X, b=BOXES, dy=DY)


def test_a_gradient_sized_by_the_front_pads_is_diagnosed_too(check):
    x, dy = (
        np.float32([1, 5, 5, 2, 3]).reshape(1, 1, 1, 1, 5),
        np.float32([1, 2, 4]).reshape(1, 1, 1, 1, 3),
    )
    options = "max_pool3d_grad --grad-output dy.npy --ksize 1 1 3 --stride 2 --pads 0 0 0 0 1 0"
    report = check(options, np.float32([0, 3, 2, 0, 4]), x=x, dy=dy)
    assert "ties going to all cells" in report["diagnosis"]["message"]


def spoiled(golden, where, how=lambda right: right + RANDOM.normal(size=right.shape)):
    actual = golden.copy()
    actual[where] = how(actual[where])
    return actual


MEANS, BINS = poolkit.avg_pool2d(X, 3, 2, 1), poolkit.roi_align(X, BOXES, 5)
PADDED = np.s_[..., (np.indices((6, 7)) == 0).any(axis=0)]


@pytest.mark.parametrize(
    ("options", "actual", "where"),
    [
        (f"roi_align {ROI}", spoiled(BINS, np.s_[1:]), ["only boxes of image 1"]),
        (f"roi_align {ROI}", spoiled(BINS, np.s_[:, 7::8]), ["only channels 7, 15, ... 71"]),
        (f"roi_align {ROI}", BINS * 4, ["all 4 times the golden"]),
        (f"avg_pool {WINDOW}", spoiled(MEANS, PADDED), ["only windows that touch padding"]),
        (
            f"avg_pool {WINDOW}",
            spoiled(MEANS, np.s_[1, ..., -1]),
            ["only the last output column", "only image 1"],
        ),
        (
            f"avg_pool {WINDOW}",
            spoiled(MEANS * (1 + RANDOM.normal(0, 1e-3, MEANS.shape)), np.s_[:, 64:]),
            ["the large errors are only in channels 64 to 71"],
        ),
        (f"max_pool_indices {WINDOW}", INDICES + 1, ["all off by +1"]),
        (f"max_pool {WINDOW}", spoiled(MAXIMA, np.s_[:]), []),
        (f"max_pool {WINDOW}", spoiled(MAXIMA, RANDOM.random(MAXIMA.shape) < 0.01), []),
    ],
)
def test_errors_are_located_and_no_cause_is_made_up(check, options, actual, where):
    report = check(options, actual)
    assert (report["where"], report["diagnosis"]) == (where, None)


@pytest.mark.parametrize(
    ("options", "actual", "cause"),
    [
        (f"roi_align {ROI}", poolkit.roi_align(X, np.trunc(BOXES), 5), "truncated to integers"),
        (f"roi_align {ROI}", poolkit.roi_align(X, np.add(BOXES, [0, 0, 0, 1, 1]), 5), "1 added"),
        (
            f"roi_align {ROI}",
            poolkit.roi_align(X, np.c_[BOXES[:, :3], BOXES[:, 1:3] + BOXES[:, 3:]], 5),
            "read as its size",
        ),
        (
            f"roi_align {ROI}",
            poolkit.roi_align(X.reshape(2, 72, 14, 12), BOXES, 5),
            "sides of the map",
        ),
        (f"max_pool {WINDOW} --stride 1", poolkit.max_pool2d(X, 3, 1, [(0, 2)]), "leading pads"),
        (f"max_pool_indices {WINDOW}", INDICES % 14 * 12 + INDICES // 14, "down the columns"),
    ],
)
def test_further_bugs_are_named(check, options, actual, cause):
    assert cause in check(options, actual)["diagnosis"]["message"]


def test_one_half_type_stored_for_the_other(check):
    actual = MAXIMA.astype(np.float16).astype(ml_dtypes.bfloat16).view(np.float16)
    report = check(f"max_pool {WINDOW}", actual, x=X.astype(np.float16))
    assert "stored as bfloat16" in report["diagnosis"]["message"]


def test_a_blank_output_is_not_blamed_on_boxes_off_the_map(check):
    report = check(f"roi_align {ROI} --spatial-scale 1/16", 0 * BINS, b=BOXES * [1, 16, 16, 16, 16])
    assert (report["where"], report["diagnosis"]["kind"]) == (["all zero there"], "unwritten")


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_half_sums_are_told_from_a_lost_term(check, dtype):
    x, line = X.astype(dtype), "adaptive_avg_pool --output-size 1"
    cells = x.reshape(2, 72, 1, 1, -1)
    halves = (cells.astype(np.float16).cumsum(-1)[..., -1] / np.float32(168)).astype(dtype)
    assert check(line, halves, x=x)["diagnosis"]["kind"] == "half_precision"
    short = (cells[..., 1:].sum(-1, dtype=np.float32) / 168).astype(dtype)
    assert check(line, short, x=x)["diagnosis"] is None


def test_scattered_errors_are_given_no_place(command):
    x = np.random.default_rng(0).standard_normal((2, 72, 20, 28), np.float32)
    y = poolkit.max_pool2d(x, 2)
    y[[0, 1, 1], [13, 23, 49], [2, 8, 5], [11, 3, 6]] += 1
    line = "check max_pool --x x.npy --ksize 1,1,2,2 --dilation 1,1,1,1 --actual y.npy --json"
    status, _, _ = outcome = command(line, x=x, y=y)
    assert (status, outcome.json["where"]) == (1, [])
