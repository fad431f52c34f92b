"""The examples of docs/command-line.md and of --help, and poolkit info."""

import importlib.metadata
import re
import sys
from pathlib import Path

import pytest

import poolkit

MANUAL = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
OPERATORS = ["roi_align", "roi_pool", "max_pool", "max_pool3d_grad"]
OPERATORS += ["avg_pool", "adaptive_avg_pool", "adaptive_max_pool", "max_unpool"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL.replace("\\\n", ""), re.DOTALL)


@pytest.fixture
def example_files(command):
    exec(blocks("python")[0], {})


def test_the_manual_shows_what_its_commands_print(command, example_files):
    sessions = "".join(blocks("console")).split("$ poolkit ")[1:]
    assert len(sessions) >= 4
    for session in sessions:
        line, _, printed = session.partition("\n")
        assert command(line)[1:] == (printed, "")


def test_every_help_has_examples_that_succeed(command, example_files, capsys):
    pages = [
        "",
        "info",
        *(f"{verb} {name}" for verb in ("run", "check") for name in ["", *OPERATORS]),
    ]
    for page in pages:
        with pytest.raises(SystemExit, match="0"):
            command(f"{page} --help")
        _, examples = capsys.readouterr().out.replace("\\\n", "").split("examples:\n")
        assert page in examples
        for example in examples.splitlines():
            assert command(example.removeprefix("  poolkit ")).status == 0, example


def test_info(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    facts = command("info --json").json
    assert facts["version"] == poolkit.__version__
    assert facts["simd_target"] == poolkit.simd_target()
    assert facts["threads"] == poolkit.get_num_threads()
    assert facts["cuda"] == poolkit.has_cuda()
    assert facts["packages"]["ml_dtypes"] == importlib.metadata.version("ml_dtypes")
    assert facts["packages"]["onnxruntime"] is None
    rows = dict(re.split("  +", line) for line in command("info").out.splitlines())
    assert rows["poolkit"] == poolkit.__version__
    assert rows["SIMD target"].startswith(poolkit.simd_target())
    assert rows["threads"] == str(poolkit.get_num_threads())
    assert rows["onnxruntime"] == "not installed (for poolkit.onnx)"
