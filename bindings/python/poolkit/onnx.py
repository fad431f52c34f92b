"""Runs the pooling nodes of ONNX models on poolkit, inside ONNX Runtime 1.24 or later."""

import itertools
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _runtime
from onnxruntime.capi.onnxruntime_inference_collection import check_and_normalize_provider_args

from poolkit import _native
from poolkit._arguments import flag

__all__ = ["DOMAIN", "PROVIDER", "library_path", "session"]

PROVIDER = "PoolkitExecutionProvider"
"""The provider's name in `InferenceSession.get_providers()` and in profiles."""

DOMAIN = "ai.poolkit"
"""The domain of ROIPooling, MaxPool3DGrad, RoiAlignRotated and RoiAlign3d, at version 1."""

_CPU = "CPUExecutionProvider"
_ABSTAINS = "PoolkitAbstains"

#: <ir_version: 10, opset_import: ["": 16]> g (float x) => (float x) {}
_IDENTITY_MODEL = bytes.fromhex(
    "080a3a1d1201675a0b0a017812060a0408011200620b0a017812060a040801120042021010"
)

_Model: TypeAlias = str | os.PathLike[str] | bytes
#: Each provider's name and options, in the order of their priority.
_Providers: TypeAlias = dict[str, dict[str, str]]

_lock = threading.Lock()


def library_path() -> Path:
    """Return the plug-in's file, which programs in other languages can load too.

    Raises:
        ImportError: If poolkit was built without the plug-in.
    """
    path = Path(_native.__file__).with_name("libpoolkit_onnxruntime.so")
    if not path.exists():
        raise ImportError(
            "poolkit was built without its ONNX Runtime plug-in, which needs the runtime's C "
            "headers. In poolkit's source folder, `make wheel` builds a wheel that has it. Or get "
            "the headers and install again:\n"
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
    if not _devices(PROVIDER):
        # This name tells the plug-in to stay out of sessions that only state a selection policy.
        onnxruntime.register_execution_provider_library("poolkit on request", str(library_path()))


def _entry(options: onnxruntime.SessionOptions, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def _take_apart(
    options: onnxruntime.SessionOptions,
) -> tuple[onnxruntime.SessionOptions, list[str]]:
    """A copy of the options without their providers, and the names of those.

    Options can be neither copied nor asked for their providers, but a session tells both.
    """
    silent = {"enable_profiling": False, "optimized_model_filepath": "", "log_severity_level": 4}
    own = {name: getattr(options, name) for name in silent}

    def assign(target: onnxruntime.SessionOptions, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(target, name, value)

    assign(options, silent)
    try:
        probe = _runtime.InferenceSession(options, _IDENTITY_MODEL, False, True)
    finally:
        assign(options, own)
    copy = probe.session_options
    assign(copy, own)
    if options.has_providers():
        try:
            probe.initialize_session([], [], set())
        except _runtime.Fail:  # Options may name initializers, which only the real model has.
            if not probe.get_providers():
                raise
    return copy, probe.get_providers()


def _load(
    model: _Model, options: onnxruntime.SessionOptions, providers: _Providers, held: Sequence[str]
) -> onnxruntime.InferenceSession:
    """Adds the providers that the options do not hold yet, since none may come twice."""
    for name, settings in providers.items():
        if name == PROVIDER:
            for key, value in settings.items():
                if _entry(options, entry := f"ep.{PROVIDER.lower()}.{key}") != value:
                    options.add_session_config_entry(entry, value)
            settings = {}
        if name in held:
            continue
        if name != PROVIDER and name in onnxruntime.get_available_providers():
            options.add_provider(name, settings)
        elif devices := _devices(name):
            options.add_provider_for_devices(devices[:1], settings)
    return onnxruntime.InferenceSession(model, options)


def session(
    model: _Model,
    *,
    max_pool: bool = False,
    avg_pool: bool = False,
    options: onnxruntime.SessionOptions | None = None,
    providers: Sequence[str | tuple[str, dict[str, Any]]] | None = None,
) -> onnxruntime.InferenceSession:
    """Load a model whose RoiAlign, MaxRoiPool and ai.poolkit nodes run on poolkit.

    Args:
        model: A path, or a serialised model. It is not changed.
        max_pool: Take MaxPool and GlobalMaxPool nodes too. Between convolutions this can be
            slower, since it interrupts the runtime's blocked layout.
        avg_pool: The same for AveragePool and GlobalAveragePool.
        options: The session's options. They are left as they are, unless they hold what cannot be
            copied: custom operators that the model uses, or a provider other than the CPU's.
            Then poolkit is added to them, after the providers that they hold.
        providers: As for InferenceSession. poolkit comes first, unless they give PROVIDER another
            place before the CPU's.
    """
    if isinstance(providers, str):
        raise ValueError(f"providers is {providers!r}, but must be a list of providers")
    given = onnxruntime.SessionOptions() if options is None else options
    switches = {"max_pool": max_pool, "avg_pool": avg_pool}
    settings = {name: str(int(flag(name, value))) for name, value in switches.items()}
    settings["max_threads"] = str(given.intra_op_num_threads)
    with _lock:
        _register()
        copy, held = (given, []) if options is None else _take_apart(options)

    known = {*onnxruntime.get_available_providers()}
    known |= {device.ep_name for device in onnxruntime.get_ep_devices()}
    names_and_settings = check_and_normalize_provider_args(providers, None, sorted(known))
    chosen: _Providers = dict(zip(*names_and_settings, strict=True))
    if PROVIDER not in itertools.takewhile(_CPU.__ne__, chosen):
        chosen = {PROVIDER: {}} | chosen
    chosen[PROVIDER] = settings | chosen[PROVIDER]
    # Unless it is asked for, the runtime warns that its own provider has been given nodes.
    if _entry(given, "session.disable_cpu_ep_fallback") != "1":
        chosen.setdefault(_CPU, {})

    if providers or {*held} <= {_CPU, _ABSTAINS, PROVIDER}:
        try:
            return _load(model, copy, chosen, [])
        except _runtime.Fail as error:
            # Options do not tell whether they have custom operators, which the copy lacks.
            if options is None or "is not a registered function/op" not in str(error):
                raise
    loaded = _load(model, given, chosen, held)
    if _CPU in held and loaded.get_providers()[-1] == PROVIDER:
        warnings.warn(
            f"options hold {_CPU}, which comes before poolkit and takes its standard nodes. Name "
            "the providers in providers= instead.",
            stacklevel=2,
        )
    return loaded
