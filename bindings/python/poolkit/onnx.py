"""Runs the pooling nodes of ONNX models on poolkit, inside ONNX Runtime 1.24 or later."""

import os
import threading
from pathlib import Path

import onnxruntime

from poolkit import _native
from poolkit._arguments import flag

__all__ = ["DOMAIN", "PROVIDER", "library_path", "session"]

PROVIDER = "PoolkitExecutionProvider"
"""The provider's name in `InferenceSession.get_providers()` and in profiles."""

DOMAIN = "ai.poolkit"
"""The domain of the graph operators ROIPooling and MaxPool3DGrad, at version 1."""

_registration = threading.Lock()


def library_path() -> Path:
    """Return the plug-in's file, which programs in other languages can load too.

    Raises:
        ImportError: If poolkit was built without the plug-in.
    """
    path = Path(_native.__file__).with_name("libpoolkit_onnxruntime.so")
    if not path.exists():
        raise ImportError(
            "poolkit was built without its ONNX Runtime plug-in, which needs the runtime's C "
            "headers. Get them, and install poolkit again from its source folder:\n"
            "    micromamba create -p ~/ort -c conda-forge 'onnxruntime-cpp=1.24.2=*cpu'\n"
            "    ONNXRUNTIME_ROOT=~/ort pip install --force-reinstall --no-deps ."
        )
    return path


def _devices(provider: str) -> list["onnxruntime.OrtEpDevice"]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]


def _register() -> None:
    if not hasattr(onnxruntime, "get_ep_devices"):
        raise ImportError(
            f"poolkit.onnx needs ONNX Runtime 1.24 or later, but this is {onnxruntime.__version__}"
        )
    with _registration:
        if not _devices(PROVIDER):
            onnxruntime.register_execution_provider_library("poolkit", str(library_path()))


def _add_provider(options: onnxruntime.SessionOptions, settings: dict[str, str]) -> None:
    prefix = f"ep.{PROVIDER.lower()}."
    try:
        before = {name: options.get_session_config_entry(prefix + name) for name in settings}
    except RuntimeError:
        options.add_provider_for_devices(_devices(PROVIDER), settings)
        # Unless it is asked for, the runtime warns that its own provider has been given nodes.
        options.add_provider_for_devices(_devices("CPUExecutionProvider")[:1], {})
        return
    # These options have made a session before, and the runtime refuses a provider twice.
    for name, value in settings.items() - before.items():
        options.add_session_config_entry(prefix + name, value)


def session(
    model: str | os.PathLike[str] | bytes,
    *,
    max_pool: bool = False,
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """Load a model whose RoiAlign, MaxRoiPool and ai.poolkit nodes run on poolkit.

    Args:
        model: A path, or a serialised model. It is not changed.
        max_pool: Take MaxPool nodes too. Between convolutions this can be slower, since it
            interrupts the runtime's blocked layout.
        options: The session's options. They cannot be copied, so the provider is added to them and
            stays there; they may be passed here again.
    """
    _register()
    options = onnxruntime.SessionOptions() if options is None else options
    settings = {
        "max_pool": str(int(flag("max_pool", max_pool))),
        "max_threads": str(options.intra_op_num_threads),
    }
    _add_provider(options, settings)
    return onnxruntime.InferenceSession(model, options)
