import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(tmp_path):
    """Runs a command outside the checkout, with no path to it, and returns what it printed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Every build is in <its source>/build/release, so with relative paths ccache has its objects.
    environment |= {
        "TMPDIR": str(tmp_path),
        "CCACHE_BASEDIR": str(tmp_path),
        "CMAKE_CXX_COMPILER_LAUNCHER": str(ROOT / "scripts/cached-compile.sh"),
        "CMAKE_GENERATOR": "Ninja",
        "SKBUILD_BUILD_DIR": "build/release",
        "SKBUILD_CMAKE_DEFINE": "POOLKIT_WERROR=ON;POOLKIT_SIMD_TARGETS=native",
    }

    def run_command(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_command


@pytest.fixture
def source(tmp_path, run):
    """A copy of the working tree, without what git ignores."""
    copy = tmp_path / "source"
    listed = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    return copy
