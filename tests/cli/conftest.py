import json
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from poolkit.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, after saving each keyword as <keyword>.npy."""
    monkeypatch.chdir(tmp_path)

    def run(line, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        return Outcome(main(shlex.split(line)), *capsys.readouterr())

    return run


@pytest.fixture
def refusal(command):
    """The one line that a bad command prints, once it is known to have changed no file."""

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(line, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        before = files()
        status, out, err = command(line)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert files() == before
        return err

    return run
