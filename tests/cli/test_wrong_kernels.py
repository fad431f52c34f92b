"""poolkit cases and poolkit check DIR: right kernels pass, and wrong ones are named or located."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from tests.cli import kernels

from poolkit.cli._operators import OPERATORS


@pytest.fixture
def sign_off(command):
    """Does what a kernel's author does, and returns the report's rows."""

    def load(file):
        return np.load(Path("suite", file["file"])).view(
            getattr(ml_dtypes, file["dtype"], None) or file["dtype"]
        )

    def run(operator, flags, bug=None):
        assert command(f"cases {operator} {flags} --out suite").status == 0
        for case in json.loads(Path("suite/manifest.json").read_text())["cases"]:
            inputs = {name: load(file) for name, file in case["inputs"].items()}
            np.save(
                Path("suite", case["actual"]), kernels.run(operator, inputs, case["options"], bug)
            )
        outcome = command("check suite --json")
        assert outcome.status == (bug is not None), [
            r for r in outcome.json["cases"] if r["finding"]
        ]
        return outcome.json["cases"]

    return run


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_right_kernel_passes_every_case(sign_off, operator):
    assert len(sign_off(operator, "--dtype fp32 bf16")) >= 16


@pytest.mark.parametrize("axes", [1, 3])
@pytest.mark.parametrize(
    "operator", ["max_pool_indices", "avg_pool", "adaptive_avg_pool", "max_unpool"]
)
def test_so_does_one_of_other_axes(sign_off, operator, axes):
    sign_off(operator, f"--dtype fp16 --spatial-axes {axes}")
    assert np.load("suite/negative-float16/x.npy").ndim == axes + 2


NAMED = [
    ("max_pool", "channel tail", "left unwritten"),
    ("max_pool", "flat tail", "left unwritten"),
    ("max_pool", "zero padding", "zero as the padding's value"),
    ("max_pool", "from zero", "a maximum that starts from zero"),
    ("max_pool", "from lowest", "the lowest finite number"),
    ("max_pool", "NaN ignored", "NaN ignored"),
    ("max_pool", "no drop", "a window starts past the data"),
    ("max_pool", "image 0", "the batch index ignored"),
    ("max_pool", "transposed", "rows and columns swapped"),
    ("max_pool_indices", "last tie", "ties going to the last cell"),
    ("max_pool_indices", "window index", "--index-kind window"),
    ("max_pool_indices", "float16 comparisons", "compared in float16"),
    ("max_pool_indices", "first NaN", "the first of several NaNs"),
    ("max_pool3d_grad", "first NaN", "the first of several NaNs"),
    ("max_pool_backward", "all ties", "ties going to all cells"),
    ("max_pool_backward", "overwritten", "overlapping gradients overwritten"),
    ("max_pool3d_grad", "last tie", "ties going to the last cell"),
    ("max_pool3d_grad", "all ties", "ties going to all cells"),
    ("max_pool3d_grad", "overwritten", "overlapping gradients overwritten"),
    ("max_pool3d_grad", "float16 sums", "Sums in float16"),
    ("max_pool3d_grad", "odd pad first", "--padding same_lower"),
    ("avg_pool", "other divisor", "the divisor"),
    ("avg_pool", "overhang counted", "the whole kernel as every divisor"),
    ("avg_pool", "float16 sums", "Sums in float16"),
    ("avg_pool_backward", "other divisor", "the divisor"),
    ("avg_pool_backward", "undivided gradient", "no division"),
    ("avg_pool_backward", "overwritten", "overlapping gradients overwritten"),
    ("adaptive_avg_pool", "disjoint bins", "the ends of bins rounded down"),
    ("adaptive_avg_pool", "float16 sums", "Sums in float16"),
    ("adaptive_avg_pool_backward", "overwritten", "overlapping gradients overwritten"),
    ("adaptive_max_pool", "disjoint bins", "the ends of bins rounded down"),
    ("adaptive_max_pool_backward", "all ties", "ties going to all cells"),
    ("max_unpool", "first wins", "the first of equal indices"),
    ("max_unpool_backward", "all get a gradient", "each of equal indices"),
    ("roi_pool", "image 0", "the batch index ignored"),
    ("roi_pool", "truncated", "corners truncated"),
    ("roi_pool", "to even", "rounded to even"),
    ("roi_pool", "up", "halves of corners rounded up"),
    ("roi_pool", "no + 1", "no + 1"),
    ("roi_pool_indices", "last tie", "ties going to the last cell"),
    ("roi_pool_backward", "all ties", "ties going to all cells"),
    ("roi_align", "channel tail", "left unwritten"),
    ("roi_align", "image 0", "the batch index ignored"),
    ("roi_align", "transposed", "the bins transposed"),
    ("roi_align", "other shift", "half-pixel shift"),
    ("roi_align", "two samples", "--sampling-ratio 2"),
    ("roi_align", "float16 sums", "Sums in float16"),
    ("roi_align_backward", "image 0", "the batch index ignored"),
    ("roi_align_backward", "overwritten", "overlapping gradients overwritten"),
    ("roi_align_rotated", "other sign", "the angle's sign reversed"),
    ("roi_align_rotated", "other unit", "the angle read in"),
    ("roi_align_rotated", "image 0", "the batch index ignored"),
    ("roi_align_rotated_backward", "other sign", "the angle's sign reversed"),
    ("roi_align3d", "z, y, x", "boxes read as z1, y1, x1, z2, y2, x2"),
    ("roi_align3d", "scales reversed", "the scales in reverse order"),
    ("roi_align3d", "float16 sums", "Sums in float16"),
    ("roi_align3d_backward", "z, y, x", "boxes read as z1, y1, x1, z2, y2, x2"),
]
LOCATED = [
    ("max_pool", "last row", "only the last output row"),
    ("max_pool", "last tap skipped", "only windows whose maximum is in their last column"),
    ("max_pool", "channel tail of garbage", "only channels 72 to 74"),
    ("avg_pool", "last row", "only the last output row"),
    ("avg_pool", "overhang is real", "only windows that ceil_mode adds"),
    ("avg_pool_backward", "unsigned gradient", "all -1 times the golden"),
    ("max_pool_indices", "16-bit indices", "all off by -6.554e+04"),
    ("roi_pool", "empty is -inf", "only bins without a cell"),
    ("roi_align", "last row", "only the last output row"),
    ("roi_align", "clamped", "only bins with samples off the map"),
    ("roi_align", "no least size", "only boxes less than a cell across"),
]


@pytest.mark.parametrize(("operator", "bug", "cause"), NAMED)
def test_a_bug_is_named_and_nothing_else_is_blamed(sign_off, operator, bug, cause):
    rows = sign_off(operator, "--dtype float32", bug)
    messages = [row["diagnosis"]["message"] for row in rows if row["diagnosis"]]
    messages = [message for message in messages if "no cell of the input was read" not in message]
    assert messages and [message for message in messages if cause not in message] == []


@pytest.mark.parametrize(("operator", "bug", "place"), LOCATED)
def test_an_unlisted_bug_is_located_and_nothing_is_blamed(sign_off, operator, bug, place):
    rows = sign_off(operator, "--dtype float32", bug)
    assert any(place in row["where"] for row in rows)
    assert [row["diagnosis"] for row in rows if row["diagnosis"]] == []


@pytest.mark.parametrize(
    "operator", ["adaptive_max_pool_indices", "roi_pool_indices", "max_unpool"]
)
def test_only_a_big_plane_shows_indices_of_16_bits(sign_off, operator):
    rows = sign_off(operator, "--dtype float32", "16-bit indices")
    assert [row["name"] for row in rows if row["status"] != "pass"] == ["big-plane-float32"]
