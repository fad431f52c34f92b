"""Files and flags as people write them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).standard_normal((2, 4, 8, 8), np.float32)
BOXES = [[0, 1.5, -2, 6.25, 7], [1, 0, 1, 1200, 5.5]]
ALIGN = "roi_align --x x.npy --output-size 2"
POOL = "max_pool --x x.npy --kernel-size 2"
POOLED = poolkit.max_pool2d(X, 2)


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5,-2,6.25,7\n1,0,1,1200,5.5",
        "0, 1.5, -2, 6.25, 7\r\n\r\n1, 0, 1, 1.2e3, 5.5\r\n,,,,\r\n",
        "\ufeff0\t1.5\t-2\t6.25\t7\n1\t0\t1\t1,200\t5.5\n",
        "  0  1.5 \N{MINUS SIGN}2\t6.25 7\n# the next is wide\n  1    0  1 1200 5.5\n",
        "Boxes of run 3\n\nimage;x1;y1;x2;y2\n0;1,5;-2;6,25;7\n1;0;1;1.200;5,5\n",
        '"Batch","X1","Y1","X2","Y2",\n"0","1.5","-2","6.25","7",\n"1","0","1","1,200.0","5.5",\n',
        "# batch x1 y1 x2 y2\n0 1,5 -2 6,25 7\n1 0 1 1200 5,5\n",
        ",xmin,xmax,ymin,ymax,score,image_id\n0,1.5,6.25,-2,7,.9,0\n1,0,1200,1,5.5,.8,1\n",
        "frame x1 y1 x2 y2\n0 1.5 -2 6.25 7\n1 0 1 1200 5.5\n",
        "[[0, 1.5, -2, 6.25, 7],\n [1, 0, 1, 1200, 5.5]]\n",
    ],
)
@pytest.mark.parametrize("name", ["b.CSV", "b.dat"])
def test_boxes_as_text(command, name, text):
    Path(name).write_bytes(text.encode())
    assert command(f"run {ALIGN} --boxes {name} --out y.npy", x=X)[::2] == (0, "")
    assert_array_equal(np.load("y.npy"), poolkit.roi_align(X, BOXES, 2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "has no line with a box"),
        (b"1,2,3,4\n", "has 4 columns, but a box is batch, x1, y1, x2, y2"),
        (b"0,1,2,3,5\n0,1,2,3\n", "line 2 is '0,1,2,3'"),
        (b"0,1,2,3,5O\n0,1,2,3,5\n", "line 1 is '0,1,2,3,5O'"),
        (b"0,1,2,3,5\nTotal\n", "line 2 is 'Total'"),
        (b"0;1;2;1,234;5\n", "'1,234', whose mark may be that of decimals or of thousands"),
        (b"0;1;2;1.234;5\n", "'1.234', whose mark may be"),
        (b"0;1,5;2.5;3;5\n", "one decimal mark"),
        (b"0,1,2,3,4\n1,2,2,5,5\n", "line 1 may be a box, or the columns' numbers"),
        (b"batch,x,y,w,h\n0,1,2,3,5\n", "has the columns batch, x, y, w, h"),
        (b"x1,y1,x2,y2,score\n0,1,2,3,.5\n", "has the columns x1, y1, x2, y2, score"),
        ("0,1,2,3,5\n".encode("utf-16"), "is not UTF-8 text"),
        (np.float32(BOXES).tobytes(), "name a raw dump .bin"),
    ],
)
def test_doubtful_text_is_refused_by_its_cause(refusal, text, cause):
    Path("b.txt").write_bytes(text)
    assert cause in refusal(f"run {ALIGN} --boxes b.txt --out y.npy", x=X)


def test_only_boxes_may_be_text(refusal):
    Path("y.bin").write_text("1.5\n" * POOLED.size)  # As many bytes as the raw dump.
    assert "y.bin: is text" in refusal(f"check {POOL} --actual y.bin", x=X)
    assert "y.csv: is named as text" in refusal(f"run {POOL} --out y.csv")


@pytest.mark.parametrize(
    "source",
    [
        "x.bin --x-shape 2,4,8,8 --x-dtype fp16",
        "x.bin --x-shape=2x4x8x8 --x-dtype half --layout NCHW",
        "x.bin --x-shape [2, 4, 8, 8] --x-dtype FP16",
        "flat.npy --x-shape '(2, 4, 8, 8)'",
        "nhwc.npy --layout NHWC --output-layout nchw --ksize 1,2,2,1",
    ],
)
def test_spellings_of_shapes_types_and_layouts(command, source):
    x = X.astype(np.float16)
    x.tofile("x.bin")
    arrays = {"flat": x.ravel(), "nhwc": np.moveaxis(x, 1, -1), "y": POOLED.astype(np.float16)}
    assert (
        command(f"check max_pool --kernel-size 2 --x {source} --actual y.npy", **arrays).status == 0
    )


def test_fractions_and_integer_boxes(command, refusal):
    boxes = np.array([[1, 8, 16, 100, 60]])
    line = "run roi_pool --x x.npy --boxes b.npy --output-size 2,3 --out y.npy --spatial-scale"
    command(f"{line} 1/16,1/8", x=X, b=boxes)
    assert_array_equal(np.load("y.npy"), poolkit.roi_pool(X, 1.0 * boxes, (2, 3), (1 / 16, 1 / 8)))
    assert "'1,5'" in refusal(f"{line} 1,5")
    assert "'1/0'" in refusal(f"{line} 1/0")


def test_ksize_and_strides_of_five_entries_follow_the_layout(command, refusal):
    video = X.reshape(1, 2, 4, 8, 8)
    dy = poolkit.max_pool3d(video, (1, 2, 3), 2)
    dx = poolkit.max_pool3d_grad(video, dy, (1, 2, 3), 2)
    arrays = {name: np.moveaxis(a, 1, -1) for name, a in {"x": video, "dy": dy, "dx": dx}.items()}
    line = "check max_pool3d_grad --x x.npy --grad-output dy.npy --actual dx.npy --layout NDHWC"
    line += " --strides 1,2,2,2,1 --padding CALCULATED --pads 0,0,0,0,0,0 --ksize"
    assert command(f"{line} 1,1,2,3,1", **arrays).status == 0
    assert "must have 1 for N and C" in refusal(f"{line} 1,1,1,2,3")


@pytest.mark.parametrize("name", ["flat.npy", "y.bin"])
def test_a_flat_output_is_judged_and_diagnosed(command, name):
    def check(y):
        y.tofile("y.bin")
        return command(f"check {POOL} --stride 4 --actual {name}", x=X, flat=y.ravel())

    assert check(poolkit.max_pool2d(X, 2, 4)).status == 0
    status, out, _ = check(poolkit.max_pool2d(X, 2, 1))
    assert status == 1 and out.endswith("a stride of 1 (--stride 1).\n")


def test_files_that_are_not_what_they_say(refusal):
    np.save("y.npy", POOLED)
    Path("npy.bin").write_bytes(Path("y.npy").read_bytes())
    Path("long.npy").write_bytes(Path("y.npy").read_bytes() + bytes(4))
    POOLED.astype(np.float16).tofile("halves.bin")
    Path("empty.bin").touch()
    for name, cause in {
        "npy.bin": "its name must end in .npy",
        "long.npy": "has more data than the float32 [2, 4, 4, 4] that its header states",
        "halves.bin": "would fit a type of 2 bytes",
        "empty.bin": "has 0 elements",
    }.items():
        assert cause in refusal(f"check {POOL} --actual {name}", x=X)
    line = f"check {ALIGN} --boxes empty.bin --boxes-dtype fp32 --actual empty.bin"
    assert "nothing to compare" in refusal(line)


def test_a_read_only_output_stays(refusal):
    Path("y.npy").touch(0o444)
    assert "y.npy: is read-only" in refusal(f"run {POOL} --out y.npy", x=X)


def check_apart(folder, **settings):
    x = np.ones((8, 16, 64, 64), np.float32)  # Enough to be worth threads.
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", x[..., ::2, ::2])
    line = [sys.executable, "-m", "poolkit", "check", *POOL.split(), "--actual", "y.npy"]
    return subprocess.run(line, cwd=folder, stderr=subprocess.PIPE, text=True, **settings)


def test_a_full_standard_output_is_no_failed_kernel(tmp_path):
    with open("/dev/full", "w") as full:
        done = check_apart(tmp_path, stdout=full)
    assert (done.returncode, done.stderr) == (
        2,
        "poolkit: standard output: No space left on device\n",
    )


def test_a_check_needs_no_thread(tmp_path):
    no_room_for_a_stack = {"OMP_NUM_THREADS": "4", "OMP_STACKSIZE": "1000000G"}
    done = check_apart(tmp_path, env=os.environ | no_room_for_a_stack)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fault_of_the_command_is_no_failed_kernel(command, monkeypatch):
    monkeypatch.setattr(poolkit, "max_pool2d", lambda *_, **__: 1 / 0)
    status, _, err = command(f"check {POOL} --actual y.npy", x=X, y=POOLED)
    assert status == 2 and "ZeroDivisionError" in err
