"""pip installs poolkit from each kind of source, and the README's example then runs."""

import re
import sys
from pathlib import Path

import pytest

README = (Path(__file__).resolve().parents[2] / "README.md").read_text()
EXAMPLE = re.search(r"^```python\n(.*?)^```", README, re.M | re.S)[1]

POOL_AND_PRINT_MAPPINGS = """
x = torch.randn(4, 64, 128, 128)
assert torch.equal(poolkit.max_pool2d(x, 2), torch.nn.functional.max_pool2d(x, 2))
print(open("/proc/self/maps").read())
"""


@pytest.fixture
def install(run, tmp_path):
    """Installs into a new environment, runs the example there, and returns the package's folder."""

    def install_and_try(requirement):
        run(sys.executable, "-m", "venv", "--without-pip", "venv")
        python = tmp_path / "venv/bin/python"
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
        run(python, "-c", EXAMPLE)
        (package,) = tmp_path.glob("venv/lib/*/site-packages/poolkit")
        assert (package / "py.typed").exists()
        return package

    return install_and_try


def test_sdist_and_its_wheel(run, source, install, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, source)
    (sdist,) = tmp_path.glob("poolkit-*.tar.gz")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", sdist)  # As `pip install` would.
    (wheel,) = tmp_path.glob("poolkit-*.whl")
    package = install(wheel)
    (module,) = package.glob("_native*.so")
    assert "hwy" not in run("ldd", module)

    alone = tmp_path / "alone"  # The package without its NumPy, for the interpreter with PyTorch.
    alone.mkdir()
    package.rename(alone / "poolkit")
    for imports in ("torch, poolkit", "poolkit, torch"):
        script = f"import sys; sys.path.insert(0, 'alone'); import {imports}"
        mappings = run(sys.executable, "-c", script + POOL_AND_PRINT_MAPPINGS)
        assert f"{alone}/poolkit/_native" in mappings
        assert len(set(re.findall(r"/\S*lib[gi]?omp\S*", mappings))) == 1


def test_git_url(run, source, install):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--message=Snapshot")
    install(f"git+{source.as_uri()}")
