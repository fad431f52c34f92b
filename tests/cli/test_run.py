"""poolkit run: its options, its files and its refusals."""

import os
import pickle
import resource
import stat
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import poolkit

RAMP = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
POOLED = [[[[6, 8], [14, 16]]]]
POOL = "run max_pool --kernel-size 2 --out y.npy"
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 9, 11), np.float32)
VIDEO = RANDOM.standard_normal((1, 2, 5, 6, 7), np.float32)
BOXES = np.array([[1, 2, 3, 15, 14], [0, 0, 1, 9, 20]], np.float32)
ROI = "--boxes boxes.npy --output-size"


@pytest.mark.parametrize(
    ("options", "x", "expected"),
    [
        (
            f"roi_align {ROI} 2 3 --spatial-scale .5 --sampling-ratio 3 --aligned",
            X,
            poolkit.roi_align(X, BOXES, (2, 3), 0.5, 3, True),
        ),
        (
            f"roi_align {ROI} 2 --sampling-ratio -1 --mode max",
            X,
            poolkit.roi_align(X, BOXES, 2, mode="max"),
        ),
        (f"roi_pool {ROI} 3 --spatial-scale .25 .5", X, poolkit.roi_pool(X, BOXES, 3, (0.25, 0.5))),
        (
            "max_pool --kernel-size 2 3 --stride 2 1 --padding 0 1 --dilation 1 2 --ceil-mode",
            X,
            poolkit.max_pool2d(X, (2, 3), (2, 1), (0, 1), (1, 2), True),
        ),
        (
            "max_pool --kernel-size 3 --stride 1 --pads 0 1 2 0",
            X,
            poolkit.cann.max_pool(X, 3, pads=(0, 1, 2, 0)),
        ),
        ("max_pool --kernel-size 3 --pads 1 0", X, poolkit.cann.max_pool(X, 3, 3, pads=(1, 0))),
        ("max_pool --kernel-size 2 --padding SAME", X, poolkit.max_pool2d(X, 2, padding="same")),
        ("max_pool --kernel-size 2", X[0, 0], poolkit.max_pool1d(X[0, 0], 2)),
        ("max_pool --kernel-size 2", X[0], poolkit.max_pool2d(X[0], 2)),
        ("max_pool --kernel-size 2 --spatial-axes 1", X[0], poolkit.max_pool1d(X[0], 2)),
        ("max_pool --kernel-size 2", VIDEO, poolkit.max_pool3d(VIDEO, 2)),
        ("max_pool --kernel-size 1 2 2", VIDEO[0], poolkit.max_pool3d(VIDEO[0], (1, 2, 2))),
        ("max_pool --kernel-size 2", X[:0], np.empty((0, 3, 4, 5), np.float32)),
        (
            "max_pool --kernel-size 2 --layout channels_last",
            X.transpose(0, 2, 3, 1),
            poolkit.max_pool2d(X, 2).transpose(0, 2, 3, 1),
        ),
        (
            f"roi_pool {ROI} 2 --layout channels_last --output-layout planar",
            X.transpose(0, 2, 3, 1),
            poolkit.roi_pool(X, BOXES, 2),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_mean_what_they_do_in_python(command, options, x, expected):
    assert command(f"run {options} --x x.npy --out y.npy", x=x, boxes=BOXES).status == 0
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)


@pytest.mark.parametrize(("gradient", "expected"), [([1, 2], [0, 1, 0, 2]), ([1], [0, 1, 0, 0])])
def test_gradient_with_pads_takes_either_shape_in_ndhwc(command, gradient, expected):
    def row(values):
        return np.array(values, np.float32).reshape(1, 1, 1, -1, 1)

    line = "run max_pool3d_grad --x x.npy --grad-output dy.npy --layout channels_last --out y.npy"
    options = "--kernel-size 1 1 3 --stride 2 --pads 0 0 0 0 0 1"
    assert command(f"{line} {options}", x=row([1, 5, 2, 3]), dy=row(gradient)).status == 0
    np.testing.assert_array_equal(np.load("y.npy"), row(expected), strict=True)


@pytest.mark.parametrize(
    "x", [np.asfortranarray(RAMP), RAMP.astype(">f4"), RAMP.astype(">f2"), RAMP.astype(np.uint8)]
)
def test_npy_in_any_order_and_byte_order(command, x):
    assert command(f"{POOL} --x x.npy", x=x).status == 0
    assert np.load("y.npy").tolist() == POOLED
    assert np.load("y.npy").dtype.name == x.dtype.name


@pytest.mark.parametrize(
    "source",
    [
        "x.bin --x-shape 1 1 4 4 --x-dtype bfloat16",
        "records.npy",
        "bits.npy --x-dtype bfloat16",
        "widened.npy --x-dtype bfloat16",
    ],
)
def test_bfloat16_in_each_form(command, source):
    x = RAMP.astype(ml_dtypes.bfloat16)
    x.tofile("x.bin")
    command(f"{POOL} --x {source}", records=x, bits=x.view(np.uint16).astype(">u2"), widened=RAMP)
    assert np.load("y.npy").view(ml_dtypes.bfloat16).tolist() == POOLED


def test_raw_boxes_and_raw_output(command):
    np.array([0, 0, 0, 1, 1, 0, 2, 0, 3, 2], np.float16).tofile("b.bin")
    line = "run roi_pool --x x.npy --boxes b.bin --boxes-dtype float16 --output-size 1 --out y.bin"
    assert command(line, x=RAMP).out == "y.bin: float32 [2, 1, 1, 1], raw\n"
    assert np.fromfile("y.bin", np.float32).tolist() == [6, 12]


class MakesAFolderWhenLoaded:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("missing.npy", "No such file"),
        ("folder.npy", "Is a directory"),
        ("empty.npy", "truncated"),
        ("half_a_header.npy", "truncated"),
        ("bad_header.npy", "not a .npy file"),
        ("half_the_data.npy", "truncated"),
        ("pickle.npy", "not a .npy file"),
        ("objects.npy", "not a .npy file of numbers"),
        ("words.npy", "must hold real numbers"),
        ("integers.npy", "has type int16"),
        ("flat.npy", "has shape [16]"),
        ("flat.npy --layout channels_last", "has shape [16]"),
        ("x.npy --x-shape 4 4", "is float32 [1, 1, 4, 4], but --x-shape is [4, 4]"),
        ("thirds.npy --x-dtype float16", "would change"),
        ("x.bin", "needs --x-shape and --x-dtype"),
        ("x.bin --x-shape 1 4 5 --x-dtype float32", "has 64 bytes, but float32 [1, 4, 5] takes 80"),
    ],
)
def test_a_bad_file_gets_one_line_and_the_old_output_stays(refusal, source, cause):
    np.save("x.npy", RAMP)
    whole = Path("x.npy").read_bytes()
    Path("folder.npy").mkdir()
    Path("empty.npy").touch()
    Path("half_a_header.npy").write_bytes(whole[:40])
    Path("bad_header.npy").write_bytes(whole.replace(b"}", b"("))
    Path("half_the_data.npy").write_bytes(whole[:-9])
    Path("pickle.npy").write_bytes(pickle.dumps(MakesAFolderWhenLoaded()))
    RAMP.tofile("x.bin")
    message = refusal(
        f"{POOL} --x {source}",
        objects=np.array([MakesAFolderWhenLoaded()]),
        words=np.array(["a"]),
        integers=RAMP.astype(np.int16),
        flat=RAMP.ravel(),
        thirds=RAMP / 3,
        y=RAMP,
    )
    assert message.startswith(f"poolkit: {source.split()[0]}: ")
    assert cause in message
    assert not Path("unpickled").exists()


GRAD = "max_pool3d_grad --x video.npy --grad-output video.npy --kernel-size 2"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("roi_pool --x x.npy --boxes four.npy --output-size 2", "four.npy: boxes has shape [2, 4]"),
        (f"roi_align --x x.npy {ROI} 2", "boxes.npy: boxes row 0 has batch index 1"),
        (f"roi_align --x x.npy {ROI} 0", "is 0, but must be from 1"),
        (f"roi_align --x x.npy {ROI} 2 2 2", "output_size"),
        (f"roi_align --x x.npy {ROI} 2 --spatial-scale nan", "spatial_scale is nan"),
        (f"roi_align --x x.npy {ROI} 2 --spatial-scale 0,25", "invalid float value: '0,25'"),
        ("max_pool --x x.npy", "required: --kernel-size"),
        ("max_pool --x x.npy --kernel-size 5", "fit the padded input"),
        ("max_pool --x x.npy --kernel-size 2 2 2 2", "kernel_size"),
        (f"max_pool --x x.npy --kernel-size {2**64}", "kernel_size"),
        ("max_pool --x x.npy --kernel-size 2 --padding full", "padding is 'full'"),
        ("max_pool --x x.npy --kernel-size 2 --padding 0 0 1 1", "padding"),
        ("max_pool --x x.npy --kernel-size 2 --padding 1 --pads 1", "not allowed with"),
        (GRAD, "video.npy: grad_output has shape"),
        (f"{GRAD} --pads 0 0 0 0 0 0", "video.npy: grads has shape"),
        (f"{GRAD} --pads 0 0 0 0 0 0 --ceil-mode", "must be left out"),
        ("median_pool", "invalid choice"),
    ],
)
def test_a_bad_problem_gets_one_line(refusal, line, cause):
    arrays = {"x": RAMP, "boxes": BOXES, "four": BOXES[:, 1:], "video": VIDEO}
    assert cause in refusal(f"run {line} --out y.npy", **arrays)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("nowhere/y.npy", "No such file"),
        (".", "not a regular file"),
        ("pipe", "not a regular file"),
        ("link.npy", "is the file given as --x"),
    ],
)
def test_a_bad_output_is_refused(refusal, out, cause):
    os.mkfifo("pipe")
    Path("link.npy").symlink_to("x.npy")
    assert cause in refusal(f"{POOL} --x x.npy --out {out}", x=RAMP)


def test_a_replaced_output_keeps_its_link_and_mode(command):
    Path("kept.npy").touch(0o600)
    Path("y.npy").symlink_to("kept.npy")
    command(f"{POOL} --x x.npy", x=RAMP)
    assert np.load("kept.npy").tolist() == POOLED
    assert stat.S_IMODE(Path("kept.npy").stat().st_mode) == 0o600


def test_a_write_that_fails_half_way_leaves_the_old_output(tmp_path):
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "y.npy").write_text("old")
    finished = subprocess.run(
        [sys.executable, "-B", "-m", "poolkit", *POOL.split(), "--x", "x.npy"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert finished.returncode == 2
    assert finished.stderr == "poolkit: y.npy: cannot be written: File too large\n"
    assert (tmp_path / "y.npy").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.npy", "y.npy"]


def test_bfloat16_without_its_package_says_what_to_install(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert "pip install ml_dtypes" in refusal(f"{POOL} --x x.npy --x-dtype bfloat16", x=RAMP)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_wide_integers_are_pooled_and_checked_exactly(command, dtype):
    x = np.iinfo(dtype).max - np.array([[3, 2, 1, 4]], dtype)
    x.tofile("x.bin")
    problem = f"max_pool --x x.bin --x-shape 1 4 --x-dtype {dtype} --kernel-size 2"
    assert command(f"run {problem} --out y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), x[:, 1:3], strict=True)
    assert command(f"check {problem} --actual off.npy", off=x[:, 1:3] - 1).status == 1
