"""oneDNN's pooling primitives, called directly through native/onednn.cc."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_void_p
from typing import Any

from bench import native
from bench.case import Case, Primitive, Runner
from bench.entries.windows import Windows
from bench.options import LAYOUTS
from bench.storage import Array

_ALGORITHMS = ("max", "average with pads", "average")
_TYPES = ("float32", "float16", "bfloat16", "uint8", "int8")
_LAYOUTS = (*LAYOUTS, "blocks of 8", "blocks of 16")

_module = native.loaded["onednn"]
_module.pooling_create.restype = c_void_p
_module.pooling_name.restype = c_char_p
_module.onednn_version.restype = ctypes.POINTER(c_int * 3)


class _Problem(ctypes.Structure):
    _fields_ = (
        ("algorithm", c_int64),
        *((name, c_int64) for name in ("axes", "type", "threads", "outer_layout", "inner_layout")),
        *((name, c_int64 * 5) for name in ("x_shape", "y_shape")),
        *((name, c_int64 * 3) for name in ("kernel", "stride", "gap", "pad_before", "pad_after")),
        *((name, c_void_p) for name in ("x", "y", "grad_y", "grad_x")),
        ("wants_y", c_bool),
    )


def version() -> str:
    """Name the release."""
    return ".".join(map(str, _module.onednn_version().contents))


def _pad_after(w: Windows) -> tuple[int, ...]:
    """Give ceil mode, which oneDNN lacks, as trailing pads."""
    axes = zip(w.x[2:], w.output_shape[2:], *w.options[:4], strict=True)
    return tuple(
        max((outputs - 1) * stride + (kernel - 1) * dilation + 1 - size - pad, pad)
        for size, outputs, kernel, stride, pad, dilation in axes
    )


def _runner(
    case: Case[Any], primitive: Primitive, threads: int, inner_layout: str
) -> Runner | None:
    w, storage, wanted = primitive.windows, case.storage, primitive.results
    arrays = {"y": storage.empty(w.output_shape), "grad_x": storage.empty(w.x)}
    problem = _Problem(
        algorithm=_ALGORITHMS.index(primitive.algorithm),
        axes=len(w.kernel),
        type=_TYPES.index(storage.type),
        threads=threads,
        outer_layout=_LAYOUTS.index(storage.layout),
        inner_layout=_LAYOUTS.index(inner_layout),
        x_shape=w.x,
        y_shape=w.output_shape,
        kernel=w.kernel,
        stride=w.stride,
        gap=tuple(dilation - 1 for dilation in w.dilation),
        pad_before=w.padding,
        pad_after=_pad_after(w),
        x=storage.address(case.x),
        y=storage.address(arrays["y"]),
        grad_y=storage.address(case.grad) if case.is_gradient else None,
        grad_x=storage.address(arrays["grad_x"]) if case.is_gradient else None,
        wants_y="y" in wanted,
    )
    pooling = c_void_p(_module.pooling_create(ctypes.byref(problem)))
    if not pooling:
        return None

    def run() -> Sequence[Array]:
        _module.pooling_run(pooling)
        return [arrays[name] for name in wanted]

    weakref.finalize(run, _module.pooling_destroy, pooling)
    route = "direct" if inner_layout == storage.layout else f"via {inner_layout}"
    return Runner(f"{route}, {_module.pooling_name(pooling).decode()}", run)


def runners(case: Case[Any], threads: int) -> Iterator[Runner]:
    """Offer each layout that has a JIT kernel, with the reorders it needs.

    The plain loops that serve the others are tens of times slower.
    """
    if case.storage.type in _TYPES and (primitive := case.onednn()):
        for inner_layout in _LAYOUTS:
            runner = _runner(case, primitive, threads, inner_layout)
            if runner and "jit" in runner.configuration:
                yield runner
