"""The benchmark's checks and arithmetic. No test here depends on how long anything takes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from bench import summary
from bench.check import Disagreement, check, expected_results
from bench.entries import OPERATORS
from bench.entries.regions import Regions
from bench.libraries import inductor
from bench.measure import Variant
from bench.options import USUAL_PEERS
from bench.results import Growth, Results, Row, Time
from bench.storage import Storage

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
    return [{"name": f"{axes}d", "x": [2, 9, *[12] * axes], "ceil_mode": True, **options}]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs a command on one small workload of each section, and gives the modules it imported."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Spinning workers crawl beside other checks.
    file = tmp_path / "small.json"
    sections = {f"max_pool{axes}d": windows(axes) for axes in (1, 2, 3)}
    sections["avg_pool2d"] = [windows(2)[0] | {"count_include_pad": False}]
    bins = [{"name": "small", "x": [2, 9, 8, 6], "output_size": [4, 2]}]
    sections["adaptive_avg_pool2d"] = sections["adaptive_max_pool2d"] = bins
    sections["max_unpool2d"] = [{"name": "small", "x": [2, 9, 4, 3], "kernel": [2, 2]}]
    for name in ("roi_align", "roi_align_rotated"):
        sections[name] = [REGIONS | {"aligned": True}]
        sections[f"multilevel_{name}"] = [REGIONS | {"levels": 2}]
    volume = {"x": [2, 9, 5, 8, 12], "output_size": [2, 3, 4], "sampling_ratio": 2}
    sections["roi_align3d"] = [REGIONS | volume | {"box_size": [4, 40]}]
    sections["roi_pool"] = [REGIONS]
    file.write_text(json.dumps(sections))

    def run(flags, *more):
        common = ["--file", file, "--rounds", "1", "--out", tmp_path]
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "bench",
            *flags.split(),
            *more,
            *common,
        ]
        done = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    return run


def test_every_peer_is_checked_and_timed(bench, tmp_path):
    flags = "operators --types float32 --threads 1 --no-scaling --heap 0.1 --operators"
    assert "torch" in bench(flags, *OPERATORS, "--build", BUILD)

    rows = Results.read(tmp_path / "results.json").rows
    peers = {
        "roi_align": {"pytorch", "onnxruntime", "openvino"},
        "roi_align_rotated": {"pytorch", "openvino"},
        "roi_pool": {"pytorch", "onnxruntime", "openvino"},
        **dict.fromkeys(
            ["max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool"], USUAL_PEERS
        ),
        "avg_pool_backward": {"pytorch", "onednn"},
        "adaptive_avg_pool_backward": {"pytorch", "onednn"},
        "max_unpool": {"pytorch", "onnxruntime"},
        "max_pool_indices_window": set(),
        "max_pool_training": {"pytorch", "onednn"},
        "max_pool3d_grad": {"pytorch", "onednn"},
    }
    assert {row.operator for row in rows} == set(OPERATORS)
    for row in rows:
        alone = row.operator.startswith("max_pool_backward") and row.workload == "1d"
        expected = set() if alone else peers.get(row.operator, {"pytorch"})
        assert set(row.times) == {"poolkit", "floor", *expected}
    assert "MaxPool3DGrad against OpenVINO or oneDNN" in (tmp_path / "results.md").read_text()
    assert "## ROIPooling backward, float32, one thread" in (tmp_path / "rows.md").read_text()
    assert "ROIAlign backward" in (tmp_path / "speed.svg").read_text()


@pytest.mark.parametrize("operator", [name for name, one in OPERATORS.items() if one.compilable])
def test_inductor_is_given_the_whole_operator(operator):
    entry, graphs = OPERATORS[operator], []
    workloads = {
        "Windows": windows(3)[0],
        "Bins": {"name": "small", "x": [2, 9, 8, 6], "output_size": [4, 2]},
        "Unpooling": {"name": "small", "x": [2, 9, 4, 3], "kernel": [2, 2]},
    }
    case = entry(entry.workload_type(**workloads[entry.workload_type.__name__]), Storage())
    # Inductor itself would take many seconds.
    with torch.compiler.set_stance(force_backend=lambda graph, _: graphs.append(graph) or graph):
        (runner,) = inductor.runners(case, torch.get_num_threads())
        for _ in range(2):
            check(case, "inductor", runner.run(), expected_results(case))
    assert len(graphs) == 1


def test_only_max_pooling_is_timed_in_bytes_and_float64(bench, tmp_path):
    flags = "operators --peers pytorch onednn --no-floor --threads 1 --heap 0.1 --workloads 2d"
    filters = "--operators max_pool avg_pool --types uint8 int8 float64 --layouts channels_last"
    bench(f"{flags} {filters}", "--build", BUILD)
    rows = Results.read(tmp_path / "results.json").rows
    assert {(row.operator, row.type): set(row.times) for row in rows} == {
        ("max_pool", "uint8"): {"poolkit", "pytorch", "onednn"},
        ("max_pool", "int8"): {"poolkit", "pytorch", "onednn"},
        ("max_pool", "float64"): {"poolkit", "pytorch"},
    }
    assert "MaxPool in int8 against the fastest peer" in (tmp_path / "results.md").read_text()


def test_a_tuning_run_times_variants_and_loads_no_peer(bench, tmp_path):
    best = poolkit.simd_target()
    flags = f"operators --peers --no-floor --tiny --simd {best} none --offset 0 16 --threads 1"
    filters = "--operators roi_pool_backward --types bfloat16 --layouts channels_last"
    imported = bench(f"{flags} {filters} --heap 0.01", "--build", BUILD)
    assert not imported & {"torch", "onnxruntime", "openvino", "matplotlib"}

    results = Results.read(tmp_path / "results.json")
    (row,) = results.rows
    kernels = {name: time.configuration.partition("/")[0] for name, time in row.times.items()}
    assert kernels == {"poolkit": best, f"{best}+16": best} | dict.fromkeys(
        ["none", "none+16"], "reference"
    )
    assert len(results.tiny_call_seconds) == 4
    assert "ROIPooling backward against none+16" in (tmp_path / "results.md").read_text()


def test_the_cuda_command_rehearses_every_operator(bench, tmp_path):
    bench("cuda --rehearse --types float32 --layouts channels_last --least-elements 30000")
    tables = json.loads((tmp_path / "cuda.json").read_text())
    for entry in OPERATORS.values():
        assert f"{entry.title}, float32, channels_last" in tables


@pytest.mark.parametrize("offset", [0, 16])
def test_inputs_and_results_have_the_chosen_alignment(offset):
    case = OPERATORS["roi_pool_indices"](Regions(**REGIONS), Storage(offset=offset))
    results = Variant(poolkit.simd_target(), offset).plan(case, poolkit.get_num_threads()).run()
    assert [array.ctypes.data % 64 for array in (case.x, *results)] == [offset] * 3


@pytest.mark.parametrize(
    ("operator", "type", "library", "error"),
    [
        ("roi_align", "float32", "pytorch", 1e-6),
        ("roi_align", "float32", "openvino", 1e-2),
        ("roi_align", "bfloat16", "poolkit", 1e-2),
        ("roi_pool", "float32", "openvino", 1e-6),
        ("roi_align_backward", "float32", "pytorch", 1e-2),
        ("roi_align_backward", "float16", "poolkit", float("nan")),
    ],
)
def test_one_wrong_value_stops_the_benchmark(operator, type, library, error):
    case = OPERATORS[operator](Regions(**REGIONS), Storage(type))
    (expected,) = expected_results(case)
    actual = expected.copy()
    check(case, library, [actual], [expected])
    actual[1, 2, 1, 2] += error
    with pytest.raises(
        Disagreement, match=rf"{library} on {case.title},.*: 1 of \d+ values differ"
    ):
        check(case, library, [actual], [expected])


def test_a_speed_up_is_over_the_faster_peer_of_each_row():
    def row(layout, **seconds):
        times = {name: Time(value, 1, "") for name, value in seconds.items()}
        return Row("roi_align", "any", "float32", layout, 2, 0, 0, times)

    rows = [
        row("planar", poolkit=1, pytorch=400, onnxruntime=500),
        row("channels_last", poolkit=2, pytorch=90, onnxruntime=2),
    ]
    (line,) = summary.against_peers(Results({}, 0, rows))
    assert (line["Geometric mean"], line["Worst row"]) == (pytest.approx(20), 1)
    assert "channels_last" in line["Which"]


def test_results_saved_by_the_first_release_still_open(tmp_path):
    growth = [{"title": "any", "layout": "planar", "ratio": 7.0, "limit": 11}]
    saved = {"setting": {}, "cache_bytes": 0, "rows": [], "growth": growth, "tiny_call_seconds": {}}
    (tmp_path / "results.json").write_text(json.dumps(saved))
    assert Results.read(tmp_path / "results.json").growth == [Growth("any", "planar", 7.0)]
