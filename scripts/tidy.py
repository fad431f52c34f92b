"""Runs clang-tidy on each source of a build once, unless the same source has passed before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# Earlier versions match every check against all of the system's headers, which takes most of a run.
CLANG, TIDY = "clang++-22", "clang-tidy-22"


class Unit(NamedTuple):
    source: Path
    flags: list[str]
    #: The header that the build has precompiled for it.
    header: str | None


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@functools.cache
def own_headers(compiler: str) -> str:
    """The folder with the omp.h of the compiler that builds."""
    return output_of(compiler, "-print-file-name=include").strip()


def read_unit(entry: dict[str, str]) -> Unit:
    words = shlex.split(entry["command"])
    flags, header = words[1 : words.index("-o")], None
    if "-include" in flags:
        at = flags.index("-include")
        flags, header = flags[:at] + flags[at + 2 :], flags[at + 1]
    # The build itself reports compiler warnings, and some of its own are unknown to clang.
    return Unit(Path(entry["file"]), [*flags, "-w", "-idirafter", own_headers(words[0])], header)


@functools.cache
def contents_hash(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def precompile(unit: Unit) -> None:
    output_of(CLANG, *unit.flags, "-xc++-header", f"{unit.header}", "-o", f"{unit.header}.tidy")


def fingerprint(unit: Unit, flags: list[str], settings: str) -> str:
    """Covers every file that the source includes, and not the folder of the checkout."""
    _, *files = shlex.split(output_of(CLANG, *flags, "-M", unit.source).replace("\\\n", " "))
    facts = [settings, *flags, *(f"{file} {contents_hash(file)}" for file in files)]
    return hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def passes(unit: Unit, settings: str, cache: Path) -> bool:
    flags = [*unit.flags, *(["-include-pch", f"{unit.header}.tidy"] if unit.header else [])]
    record = cache / fingerprint(unit, flags, settings)
    if not record.exists():
        command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit.source)]
        done = subprocess.run([*command, "--", *flags], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return False
        record.touch()
    return True


def main(build: Path, cache: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    # Kernels are compiled once for each SIMD target.
    by_source = {unit.source: unit for unit in map(read_unit, reversed(entries))}
    tracked = output_of("git", "-C", ROOT, "ls-files", "-co", "--exclude-standard", "*.cc", "*.cu")
    units = [by_source[ROOT / name] for name in tracked.splitlines() if ROOT / name in by_source]
    headers = {unit.header for unit in units}
    precompiled = [unit for unit in by_source.values() if str(unit.source)[:-4] in headers]

    settings = output_of(TIDY, "--version") + (ROOT / ".clang-tidy").read_text()
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(precompile, precompiled))
        verdicts = list(pool.map(lambda unit: passes(unit, settings, cache), units))
    print(f"clang-tidy: {sum(verdicts)} of {len(units)} sources pass")
    return 0 if units and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
