"""poolkit check: its verdicts, and what it says of each planted fault."""

import sys

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import poolkit

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 32, 24, 24), np.float32)
STARTS = RANDOM.uniform(0, 40, (40, 2))
BOXES = np.c_[np.arange(40) % 2, STARTS, STARTS + RANDOM.uniform(8, 50, (40, 2))].astype(np.float32)
VIDEO = RANDOM.standard_normal((1, 3, 6, 6, 6), np.float32)
DY = RANDOM.standard_normal((1, 3, 3, 3, 3), np.float32)
# With this many outputs, some are sure to cancel almost to zero.
DEEP_X = RANDOM.standard_normal((2, 256, 24, 24), np.float32)
INPUTS = {"x": X, "b": BOXES, "video": VIDEO, "dy": DY}

ALIGN = (
    "roi_align --x x.npy --boxes b.npy --output-size 7 7 --spatial-scale 0.25 --sampling-ratio 2"
)
ROI_POOL = "roi_pool --x x.npy --boxes b.npy --output-size 3 4 --spatial-scale 0.25 0.125"
MAX_POOL = "max_pool --x x.npy --kernel-size 3 --stride 2"
GRAD = "max_pool3d_grad --x video.npy --grad-output dy.npy --kernel-size 3 --stride 2"


def align(x=X, boxes=BOXES, scale=0.25, ratio=2, **options):
    return poolkit.roi_align(x, boxes, 7, scale, ratio, **options)


def nhwc(planar):
    return np.moveaxis(planar, 1, -1)


def summed_in_another_order(**options):
    """The same samples and weights, with the odd and the even rows of the map summed apart."""
    odd_rows = (np.arange(24) % 2 == 1)[:, None]
    return align(DEEP_X * odd_rows, **options) + align(DEEP_X * ~odd_rows, **options)


@pytest.fixture
def check(command):
    return lambda options, actual, **arrays: command(
        f"check {options} --actual y.npy", **INPUTS | arrays, y=actual
    )


def test_the_golden_passes(check):
    assert check(ALIGN, align())[:2] == (
        0,
        "PASS: 0 of 62,720 elements differ\n"
        "  MERE 0.000e+00  threshold 1.221e-04  ok\n"
        "  MARE 0.000e+00  threshold 1.221e-03  ok\n"
        "  NaN mismatches 0, inf mismatches 0\n",
    )


def test_the_threshold_is_that_of_x_however_the_output_is_saved(check):
    assert check(ALIGN, align().astype(np.float16)).status == 1
    x = X.astype(ml_dtypes.bfloat16)
    report = check(f"{ALIGN} --json", align(x).astype(np.float32) * 1.005, x=x).json
    assert (report["passed"], report["mere_threshold"]) == (True, 2**-7)


def test_a_raw_output_has_the_shape_and_type_of_the_result(command):
    nhwc(align()).tofile("y.bin")
    line = f"check {ALIGN} --actual y.bin"
    assert command(f"{line} --output-layout channels_last", **INPUTS).status == 0
    assert "would pass with the output in the other layout" in command(line).out


STATED_FAULTS = [
    (ALIGN, align(aligned=True), "--aligned"),
    (f"{ALIGN} --aligned", align(), "--no-aligned"),
    (ALIGN, align(ratio=0), "--sampling-ratio 0"),
    (ALIGN, align(ratio=1), "--sampling-ratio 1"),
    (ALIGN, align(ratio=0, aligned=True), "--aligned --sampling-ratio 0"),
    (ALIGN, align(mode="max"), "--mode max"),
    (ALIGN, align(scale=4), "--spatial-scale 4.0"),
    (ALIGN, nhwc(align()), "--output-layout channels_last"),
    (ROI_POOL, poolkit.roi_pool(X, BOXES, (3, 4), (0.125, 0.25)), "--spatial-scale 0.125 0.25"),
    (ROI_POOL, poolkit.roi_pool(X, BOXES, (4, 3), (0.25, 0.125)), "--output-size 4 3"),
    (
        f"{MAX_POOL} --stride 1 --pads 2 0 1 1",
        poolkit.max_pool2d(X, 3, 1, [(2, 0), (1, 1)]),
        "--pads 2 1 0 1",
    ),
    (f"{MAX_POOL} --pads 0 0 1 1", poolkit.max_pool2d(X, 3, 2, [(0, 0), (1, 1)]), "--pads 0 1 0 1"),
    (f"{MAX_POOL} --pads 0 0 1 1", poolkit.max_pool2d(X, 3, 2, [(1, 0), (1, 0)]), "--pads 1 1 0 0"),
    (f"{MAX_POOL} --padding 0 1", poolkit.max_pool2d(X, 3, 2, (1, 0)), "--padding 1 0"),
    (
        f"{MAX_POOL} --padding same",
        poolkit.max_pool2d(X, 3, 2, "same_lower"),
        "--padding same_lower",
    ),
    (MAX_POOL, poolkit.max_pool2d(X, 3, 2, ceil_mode=True), "--ceil-mode"),
    ("max_pool --x x.npy --kernel-size 3", poolkit.cann.max_pool(X, 3), "--stride 1"),
    (
        f"{GRAD} --pads 1 0 0 1 1 0",
        poolkit.max_pool3d_grad(VIDEO, DY, 3, 2, [(0, 1), (1, 0), (0, 1)]),
        "--pads 0 1 1 0 0 1",
    ),
]


@pytest.mark.parametrize(
    ("options", "actual", "flags"), STATED_FAULTS, ids=[fault[2] for fault in STATED_FAULTS]
)
def test_a_confusion_fails_and_is_named_by_flags_that_pass(check, options, actual, flags):
    status, out, _ = check(options, actual)
    assert status == 1
    assert out.startswith("FAIL")
    assert out.splitlines()[-1].startswith("It would pass with")
    assert out.endswith(f"({flags}).\n")
    assert check(f"{options} {flags}", actual).status == 0


MISREAD_X = X.reshape(2, 24, 24, 32).transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("actual", "cause"),
    [
        (nhwc(align()).reshape(40, 32, 7, 7), "the output in the other layout"),
        (align(MISREAD_X), "the input's memory read in the other layout"),
        (nhwc(align(MISREAD_X)).reshape(40, 32, 7, 7), "both input and output"),
        (align(boxes=BOXES[:, [0, 2, 1, 4, 3]]), "boxes read as y1, x1, y2, x2"),
        (align(X.astype(np.float64)).astype(np.float32), "arithmetic in float64"),
    ],
)
def test_a_confusion_that_no_flag_states_is_named(check, actual, cause):
    outcome = check(f"{ALIGN} --json", actual)
    assert (outcome.status, outcome.json["diagnosis"]["kind"]) == (1, "would_pass")
    assert cause in outcome.json["diagnosis"]["message"]


@pytest.mark.parametrize("ratio", [2, 0])
def test_another_summation_order_is_explained_and_still_fails(check, ratio):
    status, out, _ = check(
        f"{ALIGN} --sampling-ratio {ratio}", summed_in_another_order(ratio=ratio), x=DEEP_X
    )
    assert status == 1
    assert "A different summation order explains it" in out


def test_another_summation_order_of_a_gradient(check):
    # Three windows share a peak, and their gradients sum to 0 or to 1e-8, by the order.
    video = np.array([0, 9, 0], np.float32).reshape(1, 1, 1, 1, 3)
    dy = np.array([1, 1e-8, -1], np.float32).reshape(video.shape)
    options = f"{GRAD} --kernel-size 1 1 3 --stride 1 --padding same --json"
    report = check(options, video / 9 * dy[..., 1], video=video, dy=dy).json
    assert (report["passed"], report["diagnosis"]["kind"]) == (False, "summation_order")


@pytest.mark.parametrize("error", [1e-5, np.nan])
def test_one_error_beyond_rounding_is_not_blamed_on_summation_order(check, error):
    actual = summed_in_another_order()
    actual[0, 0, 0, 0] += error
    assert check(ALIGN, actual, x=DEEP_X).out.endswith(
        "None of the usual confusions explains it.\n"
    )


def test_a_confusion_is_found_behind_another_summation_order(check):
    diagnosis = check(f"{ALIGN} --json", summed_in_another_order(aligned=True), x=DEEP_X).json[
        "diagnosis"
    ]
    assert (diagnosis["kind"], diagnosis["flags"]) == ("much_closer", "--aligned")


@pytest.mark.parametrize("layout", ["planar", "channels_last"])
def test_the_worst_elements_are_given_by_box_channel_and_bin(check, layout):
    actual = align()
    golden = float(actual[5, 9, 1, 2])
    actual[5, 9, 1, 2] *= 2
    actual[3, 4, 5, 6] = np.nan
    actual[6, 0, 0, 1] = -np.inf
    stored, options = (
        actual if layout == "planar" else nhwc(actual),
        f"{ALIGN} --output-layout {layout}",
    )
    out = check(options, stored).out
    assert "NaN mismatches 1, inf mismatches 1" in out
    assert "box 5, channel 9, bin (1, 2)" in out
    report = check(f"{options} --json", stored).json
    assert [worst["actual"] for worst in report["worst"]] == ["nan", "-inf", 2 * golden]
    assert report["worst"][2] == {
        "box": 5,
        "channel": 9,
        "bin": [1, 2],
        "actual": 2 * golden,
        "golden": golden,
        "error": report["mare"],
    }
    assert report["mare"] == pytest.approx(1)
    assert (report["passed"], report["diagnosis"]) == (False, None)


def test_an_unbatched_result_has_no_batch(check):
    actual = poolkit.max_pool2d(X[0], 3, 2)
    actual[4, 1, 2] = 0
    assert "\n  channel 4, position (1, 2) " in check(MAX_POOL, actual, x=X[0]).out


def test_a_shape_that_no_confusion_explains_is_bad_input(refusal):
    assert refusal(f"check {ALIGN} --actual y.npy --json", **INPUTS, y=align()[1:]) == (
        "poolkit: y.npy: is float32 [39, 32, 7, 7], but the result is float32 [40, 32, 7, 7]\n"
    )


def red_pixels_of_the_left_map(path):
    red, green, _ = np.asarray(Image.open(path).convert("RGB"), int)[:, :600].T
    return np.count_nonzero(red - green > 100)


def test_the_plot_shows_one_bad_element_among_thousands_of_boxes(check):
    boxes = np.tile(BOXES, (100, 1))
    actual = align(X[:, :2], boxes)
    check(f"{ALIGN} --plot good.png", actual, x=X[:, :2], b=boxes)
    actual[1234, 1, 3, 3] = np.nan
    assert check(f"{ALIGN} --plot bad.png", actual, x=X[:, :2], b=boxes).status == 1
    assert red_pixels_of_the_left_map("good.png") == 0 < red_pixels_of_the_left_map("bad.png")


@pytest.mark.parametrize("x", [X[0, 0].astype(np.int8), VIDEO], ids=["1-D", "3-D"])
def test_any_result_can_be_plotted(command, x):
    command(f"run {MAX_POOL} --out y.npy", x=x)
    assert command(f"check {MAX_POOL} --actual y.npy --plot map.PNG").status == 0
    assert red_pixels_of_the_left_map("map.PNG") == 0


def test_a_plot_that_cannot_be_made_is_refused(refusal, monkeypatch):
    line = f"check {ALIGN} --actual y.npy --plot"
    assert "must end in one of .png" in refusal(f"{line} y.npy", **INPUTS, y=align())
    assert "no/map.png: cannot be written" in refusal(f"{line} no/map.png")
    monkeypatch.delitem(sys.modules, "poolkit.cli._plot")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in refusal(f"{line} map.png")
