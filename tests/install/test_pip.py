"""pip builds and installs poolkit from source, and the README's example then runs."""

import json
import re
import shutil
import sys
from pathlib import Path

README = (Path(__file__).resolve().parents[2] / "README.md").read_text()
EXAMPLE = re.search(r"^```python\n(.*?)^```", README, re.M | re.S)[1]


def test_a_git_url_with_the_files_of_the_sdist(run, source, tmp_path):
    """One build shows that both kinds of source are complete."""
    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, source)
    (sdist,) = tmp_path.glob("poolkit-*.tar.gz")
    shutil.unpack_archive(sdist, tmp_path / "unpacked")
    (repository,) = (tmp_path / "unpacked").iterdir()
    (repository / "PKG-INFO").unlink()  # A checkout has none.
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--message=Snapshot")

    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python", "--log", "pip.log"]
    run(*pip, "install", "--no-compile", f"git+{repository.as_uri()}")
    run("venv/bin/python", "-c", EXAMPLE)
    (package,) = tmp_path.glob("venv/lib/*/site-packages/poolkit")
    assert (package / "py.typed").exists()
    assert "hwy" not in run("ldd", *package.glob("_native*.so"))

    info = json.loads(run("venv/bin/poolkit", "info", "--json"))
    assert sdist.name == f"poolkit-{info['version']}.tar.gz"
    warned = "will lack the ONNX Runtime plug-in" in (tmp_path / "pip.log").read_text()
    assert warned != info["onnxruntime_plugin"]
