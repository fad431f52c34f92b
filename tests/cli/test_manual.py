"""The examples of docs/command-line.md and of --help, and poolkit info."""

import importlib.metadata
import re
import shutil
import sys
from pathlib import Path

import pytest

import poolkit
from poolkit.cli._operators import OPERATORS

MANUAL = (Path(__file__).parents[2] / "docs/command-line.md").read_text()


BLOCKS = re.findall(r"```(\w+)\n(.*?)```", MANUAL.replace("\\\n", ""), re.DOTALL)


@pytest.fixture
def transcript(command):
    """Follows the manual. For each command, what it printed and what the manual shows."""
    names, pairs = {}, []
    for language, block in BLOCKS:
        if language == "python":
            exec(block, names)
        for session in block.split("$ poolkit ")[1:]:
            line, _, shown = session.partition("\n")
            pairs.append((command(line)[1:], (shown, "")))
    return pairs


def test_the_manual_shows_what_its_commands_print(transcript):
    assert len(transcript) >= 8
    for printed, shown in transcript:
        assert printed == shown


def test_every_help_has_examples_that_succeed(command, transcript, capsys):
    for golden in Path("suite").glob("*/golden.npy"):
        shutil.copy(golden, golden.with_name("actual.npy"))
    pages = [f"{verb} {name}" for name in OPERATORS for verb in ("run", "check")]
    for page in ["", "info", "cases", "run", "check", "check DIR", *pages]:
        with pytest.raises(SystemExit, match="0"):
            command(f"{page} --help")
        _, examples = capsys.readouterr().out.replace("\\\n", "").split("examples:\n")
        assert page.removesuffix("DIR") in examples
        for example in examples.splitlines():
            for gradient in re.findall(r" grad_(\S+)", example):
                shutil.copy(gradient, f"grad_{gradient}")  # The forward result has its shape.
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
