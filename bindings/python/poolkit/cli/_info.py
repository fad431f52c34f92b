"""poolkit info."""

import importlib.metadata
import importlib.util
import json
from argparse import Namespace
from pathlib import Path

import poolkit
from poolkit import _native

_PACKAGES = {
    "torch": "poolkit.torch",
    "onnxruntime": "poolkit.onnx",
    "ml_dtypes": "bfloat16 in NumPy arrays and files",
    "matplotlib": "poolkit check --plot",
}


def _installed_version(package: str) -> str | None:
    """It does not import the package, which for PyTorch would take seconds."""
    if importlib.util.find_spec(package) is None:
        return None
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "installed"  # Under another name, such as onnxruntime-gpu.


def info(flags: Namespace) -> int:
    has_plugin = any(Path(_native.__file__).parent.glob("libpoolkit_onnxruntime.*"))
    packages = {package: _installed_version(package) for package in _PACKAGES}
    if flags.json:
        facts = {
            "version": poolkit.__version__,
            "simd_target": poolkit.simd_target(),
            "simd_targets": poolkit.simd_targets(),
            "threads": poolkit.get_num_threads(),
            "cuda": poolkit.has_cuda(),
            "onnxruntime_plugin": has_plugin,
            "packages": packages,
        }
        print(json.dumps(facts, indent=2))
        return 0

    rows = {
        "poolkit": poolkit.__version__,
        "SIMD target": f"{poolkit.simd_target()} (available: {', '.join(poolkit.simd_targets())})",
        "threads": poolkit.get_num_threads(),
        "CUDA kernels": "built" if poolkit.has_cuda() else "not built",
        "ONNX Runtime plug-in": "built" if has_plugin else "not built",
    }
    for package, version in packages.items():
        rows[package] = f"{version or 'not installed'} (for {_PACKAGES[package]})"
    for name, value in rows.items():
        print(f"{name:22}{value}")
    return 0
