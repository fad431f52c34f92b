"""Loads the modules that bench/CMakeLists.txt builds from this folder."""

import ctypes
from pathlib import Path

loaded: dict[str, ctypes.CDLL] = {}


def load(name: str, build: Path) -> None:
    """Load a module from a CMake build folder."""
    path = build / "bench" / f"libbench_{name}.so"
    if not path.exists():
        raise SystemExit(f"{path} is missing; `make bench` builds it")
    loaded[name] = ctypes.CDLL(str(path.resolve()))
