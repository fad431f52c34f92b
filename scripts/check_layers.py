"""Checks that #include lines run one way between the folders, and keep libraries in their place."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = {"poolkit"}
GEOMETRY = PUBLIC | {"core", "geometry"}
INTERNAL = {"core", "geometry", "reference", "cpu", "cuda", "ops"}

# The first part of a path that each folder may include, of those that are the project's own.
MAY_INCLUDE = {
    "include": PUBLIC,
    "src/core": PUBLIC | {"core"},
    "src/geometry": GEOMETRY,
    "src/reference": GEOMETRY | {"reference"},
    "src/cpu": GEOMETRY | {"cpu"},
    "src/cuda": GEOMETRY | {"cuda"},
    "src/ops": PUBLIC | INTERNAL,
    "bindings": PUBLIC,
    "examples": PUBLIC,
}

# Where the headers of each library may appear.
HOMES = {
    "hwy/": ("src/cpu/simd/",),
    "omp.h": ("src/core/openmp_executor.cc",),
    "cub/": ("src/cuda/",),
    "nanobind/": ("bindings/python/",),
    "onnxruntime": ("bindings/onnxruntime/", "examples/"),
}

# Folders of kernels that any operator may use. The others keep to themselves.
SHARED_KERNELS = {"simd", "device", "window", "roi"}


def crosses_kernels(source: str, header: str) -> bool:
    """Whether one operator, or one of its subfolders, includes another's kernels."""
    mine, theirs = source.split("/")[1:-1], header.split("/")[:-1]
    if len(theirs) < 2 or theirs[0] not in {"cpu", "cuda"} or theirs[1] in SHARED_KERNELS:
        return False
    return len(mine) < 2 or any(a != b for a, b in zip(mine, theirs, strict=False))


def is_allowed(folder: str, source: str, bracket: str, header: str) -> bool:
    first = header.split("/")[0]
    # CUDA's own <cuda/...> headers share a name with one of our folders.
    ours = first in PUBLIC | INTERNAL and (bracket, first) != ("<", "cuda")
    if ".." in header or (ours and first not in MAY_INCLUDE[folder]):
        return False
    if ours and crosses_kernels(source, header):
        return False
    return all(source.startswith(home) for name, home in HOMES.items() if header.startswith(name))


def violations(root: Path) -> Iterator[str]:
    for folder in MAY_INCLUDE:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in {".h", ".cc", ".cu", ".cuh"}:
                continue
            source = path.relative_to(root).as_posix()
            for bracket, header in re.findall(r'^#include ([<"])(.+?)[>"]', path.read_text(), re.M):
                if not is_allowed(folder, source, bracket, header):
                    yield f"{source} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT)) or None)
