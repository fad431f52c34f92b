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


def is_allowed(folder: str, source: str, bracket: str, header: str) -> bool:
    first = header.split("/")[0]
    # CUDA's own <cuda/...> headers share a name with one of our folders.
    ours = first in PUBLIC | INTERNAL and (bracket, first) != ("<", "cuda")
    if ".." in header or (ours and first not in MAY_INCLUDE[folder]):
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
