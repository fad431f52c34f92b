"""The folder that poolkit cases writes, and the table of poolkit check DIR."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import poolkit


def cases_in(folder):
    return json.loads(Path(folder, "manifest.json").read_text())["cases"]


@pytest.fixture
def suite(command):
    """It is named as its operator is, and holds the goldens as outputs."""
    command("cases max_pool --dtype fp16 --raw --layout NHWC --out max_pool")
    for case in cases_in("max_pool"):
        shutil.copy(Path("max_pool", case["golden"]["file"]), Path("max_pool", case["actual"]))
    return Path("max_pool")


def test_a_seed_gives_the_same_files_and_another_gives_others(command):
    def files(folder, flags):
        command(f"cases roi_pool --out {folder} {flags}")
        return [path.read_bytes() for path in sorted(Path(folder).glob("*-float16/x.npy"))]

    first = files("a", "")
    assert len(first) > 10 and first == files("b", "--dtype fp16 --seed 0")
    assert set(first).isdisjoint(files("c", "--dtype fp16 --seed 1"))


def as_specified(operator, o, x, boxes=None, grad_output=None, y=None, **_):
    cann = poolkit.cann
    if operator == "max_pool":
        window = o["kernel_size"], o["stride"], 0, o["pads"], o["dilation"], o["ceil_mode"]
        return cann.max_pool(x, *window)
    if operator == "roi_align":
        sampling = *o["spatial_scale"], o["sampling_ratio"], o["aligned"]
        return cann.roi_align(x, boxes, *o["output_size"], *sampling)
    if operator == "roi_pool":
        names = "pooled_h", "pooled_w", "spatial_scale_h", "spatial_scale_w"
        attributes = dict(zip(names, o["output_size"] + o["spatial_scale"], strict=True))
        return cann.roi_pooling(x, boxes, **attributes)
    sizes = [1, 1, *o["kernel_size"]], [1, 1, *o["stride"]]
    padding = o.get("padding", "calculated").upper(), o.get("pads")
    return cann.max_pool3d_grad(x, y, grad_output, *sizes, *padding)


@pytest.mark.parametrize("operator", ["max_pool", "roi_align", "roi_pool", "max_pool3d_grad"])
def test_cases_keep_within_their_specification(command, operator):
    command(f"cases {operator} --out .")
    for case in cases_in("."):
        files = case["inputs"] | {"golden": case["golden"]}
        arrays = {name: np.load(one["file"]).view(one["dtype"]) for name, one in files.items()}
        result = as_specified(operator, case["options"], **arrays)
        assert result.tobytes() == arrays["golden"].tobytes(), case["name"]


def test_the_table_and_its_status(command, suite):
    def check(flags=""):
        status, out, _ = command(f"check {suite} {flags}")
        *rows, summary = out.splitlines()
        return status, summary, {row.split()[0]: row.split(None, 4)[1:] for row in rows}

    assert check()[:2] == (0, "PASS: 16 of 16 passed")
    (suite / "nan-float16/actual.bin").unlink()
    (suite / "gaps-float16/actual.bin").write_bytes(b"\0")
    assert check()[:2] == (2, "INCOMPLETE: 14 of 16 passed, 1 missing, 1 unreadable")
    assert check("--skip 'nan-*' gaps-float16")[:2] == (0, "PASS: 14 of 14 passed, 2 skipped")

    path = suite / "channel-tail-float16/actual.bin"
    (np.fromfile(path, np.float16).reshape(-1, 75) * (np.arange(75) < 64)).tofile(path)
    status, summary, rows = check()
    assert (status, summary) == (1, "FAIL: 13 of 16 passed, 1 failed, 1 missing, 1 unreadable")
    assert rows["channel-tail-float16"][-1].startswith("only channels 64 to 74; all zero there.")
    assert check("--threshold 2")[2]["channel-tail-float16"][0] == "pass"
    report = command(f"check {suite} --case channel-tail-float16").out
    assert report.startswith("FAIL: 440 of 3,000 elements differ")


def test_an_output_of_the_wrong_size_is_a_failed_kernel(command, suite):
    (suite / "halving-float16/actual.bin").write_bytes(bytes(6))
    status, out, _ = command(f"check {suite}")
    assert status == 1 and "has 3 elements of float16" in out


def test_half_outputs_may_be_saved_as_their_bits(command):
    assert command("cases avg_pool --dtype fp16,bf16 --out suite").status == 0
    for case in cases_in("suite"):
        bits = np.load(Path("suite", case["golden"]["file"])).view(np.uint16)
        np.save(Path("suite", case["actual"]), bits)
    assert command("check suite").out.endswith("PASS: 30 of 30 passed\n")


def test_raw_indices_may_have_32_bits(command):
    command("cases max_pool_indices --dtype fp16 --raw --out suite")
    for case in cases_in("suite"):
        indices = np.fromfile(Path("suite", case["golden"]["file"]), np.int64)
        indices.astype(np.int32).tofile(Path("suite", case["actual"]))
    assert command("check suite --actual-dtype int32").status == 0


def test_an_input_that_was_written_over_gives_no_verdict(command, suite):
    path = suite / "halving-float16/x.bin"
    path.write_bytes(bytes(path.stat().st_size))
    status, out, _ = command(f"check {suite}")
    assert status == 2 and "golden.bin: is not the result of its inputs" in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cases max_pool --out max_pool", "is not empty"),
        ("cases max_pool --out max_pool/manifest.json", "Not a directory"),
        ("cases roi_align --spatial-axes 3 --out new", "but roi_align has 2"),
        ("cases roi_align --seed -1 --out new", "must not be negative"),
        ("check nowhere", "no folder that poolkit cases wrote"),
        ("check broken", "is not as poolkit cases wrote it"),
        ("check max_pool --skip nan", "matches no case"),
        ("check max_pool --skip '*'", "nothing to compare"),
        ("check max_pool --case nan", "must be one of halving-float16"),
        ("check max_pool --plot a.png", "needs --case"),
        ("check max_pool --threshold -1", "--threshold"),
    ],
)
def test_refusals(refusal, suite, line, cause):
    Path("broken").mkdir()
    Path("broken/manifest.json").write_text('{"cases": [{}]}')
    assert cause in refusal(line)


def test_a_suite_that_cannot_be_finished_leaves_nothing(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert "pip install ml_dtypes" in refusal("cases roi_align --out new")
    assert not Path("new").exists()
