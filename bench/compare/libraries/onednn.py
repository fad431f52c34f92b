"""oneDNN's pooling primitives, called directly through native/onednn.cc."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_void_p

from torch import Tensor

from bench.compare import modules
from bench.compare.cases import Case, WindowCase, empty
from bench.compare.libraries import Runner
from bench.compare.names import LAYOUTS, TYPES

_LAYOUTS = (*LAYOUTS, "blocks of 8", "blocks of 16")

_module = modules.loaded["onednn"]
_module.pooling_create.restype = c_void_p
_module.pooling_name.restype = c_char_p
_module.onednn_version.restype = ctypes.POINTER(c_int * 3)


class _Problem(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("axes", "type", "threads", "outer_layout", "inner_layout")),
        *((name, c_int64 * 5) for name in ("x_shape", "y_shape")),
        *((name, c_int64 * 3) for name in ("kernel", "stride", "gap", "pad_before", "pad_after")),
        *((name, c_void_p) for name in ("x", "y", "grad_y", "grad_x")),
        ("wants_y", c_bool),
    )


def version() -> str:
    """Name the release."""
    return ".".join(map(str, _module.onednn_version().contents))


def _pad_after(case: WindowCase) -> tuple[int, ...]:
    """Give ceil mode, which oneDNN lacks, as trailing pads."""
    w = case.workload
    axes = zip(w.x[2:], case.output_shape[2:], *w.options[:4], strict=True)
    return tuple(
        max((outputs - 1) * stride + (kernel - 1) * dilation + 1 - size - pad, pad)
        for size, outputs, kernel, stride, pad, dilation in axes
    )


def _runner(case: WindowCase, threads: int, inner_layout: str) -> Runner | None:
    w = case.workload
    y = empty(case.output_shape, case.x.dtype, case.layout)
    grad_x = empty(w.x, case.x.dtype, case.layout)
    results = {"max_pool": [y], "max_pool_training": [y, grad_x], "max_pool3d_grad": [grad_x]}
    problem = _Problem(
        axes=len(w.kernel),
        type=TYPES.index(str(case.x.dtype).removeprefix("torch.")),
        threads=threads,
        outer_layout=_LAYOUTS.index(case.layout),
        inner_layout=_LAYOUTS.index(inner_layout),
        x_shape=w.x,
        y_shape=case.output_shape,
        kernel=w.kernel,
        stride=w.stride,
        gap=tuple(dilation - 1 for dilation in w.dilation),
        pad_before=w.padding,
        pad_after=_pad_after(case),
        x=case.x.data_ptr(),
        y=y.data_ptr(),
        grad_y=case.grad.data_ptr(),
        grad_x=None if case.operator == "max_pool" else grad_x.data_ptr(),
        wants_y=case.operator != "max_pool3d_grad",
    )
    pooling = c_void_p(_module.pooling_create(ctypes.byref(problem)))
    if not pooling:
        return None

    def run() -> Sequence[Tensor]:
        _module.pooling_run(pooling)
        return results[case.operator]

    weakref.finalize(run, _module.pooling_destroy, pooling)
    route = "direct" if inner_layout == case.layout else f"via {inner_layout}"
    return Runner(f"{route}, {_module.pooling_name(pooling).decode()}", run)


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer each layout that has a JIT kernel, with the reorders it needs.

    The plain loops that serve the others are tens of times slower.
    """
    if isinstance(case, WindowCase):
        for inner_layout in _LAYOUTS:
            runner = _runner(case, threads, inner_layout)
            if runner and "jit" in runner.configuration:
                yield runner
