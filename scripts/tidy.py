"""Runs clang-tidy on each source of a build once, though kernels are compiled once per target."""

import json
import subprocess
import sys
from pathlib import Path

build = Path(sys.argv[1]).resolve()
root = Path(__file__).resolve().parent.parent
commands: dict[str, dict[str, str]] = {}
for command in json.loads((build / "compile_commands.json").read_text()):
    source = Path(command["file"])
    ours = source.is_relative_to(root) and not source.is_relative_to(root / ".venv")
    if ours and source.suffix in {".cc", ".cu"}:
        commands.setdefault(command["file"], command)

database = build / "tidy"
database.mkdir(exist_ok=True)
(database / "compile_commands.json").write_text(json.dumps(list(commands.values())))
# The build itself reports compiler warnings, and its flags may be unknown to clang.
tidy = ["run-clang-tidy", "-quiet", f"-p={database}", "-extra-arg=-w", *sys.argv[2:]]
sys.exit(subprocess.run(tidy, check=False).returncode)
