"""The benchmark's checks and arithmetic. No test here depends on how long anything takes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from bench.compare import targets
from bench.compare.cases import make_case
from bench.compare.check import Disagreement, check, expected_results
from bench.compare.names import OPERATORS
from bench.compare.results import Results, Row, Time
from bench.workloads import RegionWorkload

import poolkit

ROOT = Path(__file__).parents[2]
BUILD = Path(poolkit.__file__).parents[2]

REGIONS = {
    "name": "small",
    "x": [2, 9, 32, 48],
    "boxes": 12,
    "box_size": [16, 150],
    "output_size": [3, 4],
    "spatial_scale": 0.25,
}


def windows(axes):
    options = {"kernel": [3] * axes, "stride": [2] * axes, "padding": [1] * axes}
    return [{"name": f"{axes}d", "x": [2, 9, *[8] * axes], "ceil_mode": True, **options}]


def test_every_peer_is_checked_and_timed(tmp_path):
    file = tmp_path / "small.json"
    sections = {f"max_pool{axes}d": windows(axes) for axes in (1, 2, 3)}
    sections["roi_align"] = [REGIONS | {"aligned": True}]
    sections["multilevel_roi_align"] = [REGIONS | {"levels": 2}]
    sections["roi_pool"] = [REGIONS]
    file.write_text(json.dumps(sections))
    command = [sys.executable, "-m", "bench.compare", "--file", file, "--build", BUILD]
    filters = ["--types", "float32", "--threads", "1", "--rounds", "1", "--no-scaling"]
    subprocess.run([*command, *filters, "--heap", "0.1", "--out", tmp_path], cwd=ROOT, check=True)

    rows = Results.read(tmp_path / "results.json").rows
    extra = {
        "roi_align": {"onnxruntime", "openvino"},
        "roi_pool": {"onnxruntime", "openvino"},
        "max_pool": {"onnxruntime", "openvino", "onednn"},
        "max_pool_training": {"onednn"},
        "max_pool3d_grad": {"onednn"},
    }
    assert {row.operator for row in rows} == set(OPERATORS)
    for row in rows:
        assert set(row.times) == {"poolkit", "floor", "pytorch", *extra.get(row.operator, ())}
    assert "MaxPool3DGrad against OpenVINO or oneDNN" in (tmp_path / "results.md").read_text()
    assert "ROIAlign backward" in (tmp_path / "speed.svg").read_text()


@pytest.mark.parametrize(
    ("operator", "library", "error"),
    [
        ("roi_align", "pytorch", 1e-6),
        ("roi_align", "openvino", 1e-2),
        ("roi_pool", "openvino", 1e-6),
        ("roi_align_backward", "pytorch", 1e-2),
    ],
)
def test_one_wrong_value_stops_the_benchmark(operator, library, error):
    case = make_case(operator, RegionWorkload(**REGIONS), "planar")
    (expected,) = expected_results(case)
    actual = expected.clone()
    check(case, library, [actual], [expected])
    actual[1, 2, 1, 2] += error
    with pytest.raises(Disagreement, match=rf"{library} on {operator}.*: 1 of \d+ values differ"):
        check(case, library, [actual], [expected])


def test_a_target_is_judged_against_the_faster_peer_of_each_row():
    def row(layout, **seconds):
        times = {name: Time(value, 1, "") for name, value in seconds.items()}
        return Row("roi_align", "any", "float32", layout, 2, 0, 0, times)

    rows = [
        row("planar", poolkit=1, pytorch=400, onnxruntime=500),
        row("channels_last", poolkit=2, pytorch=90, onnxruntime=2),
    ]
    (standing,) = targets.against_peers(Results({}, 0, rows))
    assert (standing.mean.value, standing.mean.missed) == (pytest.approx(20), False)
    assert (standing.worst.value, standing.worst.missed) == (1, True)
    assert "channels_last" in standing.worst.where
