"""poolkit through plans, the counterpart of the peers' sessions and primitives."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import poolkit
from bench.compare.cases import Case, RegionCase, WindowCase, empty
from bench.compare.libraries import Runner
from poolkit import _native


def version() -> str:
    """Name the release and its instruction set."""
    return f"{poolkit.__version__} ({poolkit.simd_target()})"


class _Planned:
    """The steps of a public function, with planning and allocation done once."""

    def __init__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self._call = inspect.unwrap(function)(*args, **kwargs)
        self._plan = self._call.plan(_native.Implementation.tuned)
        self._executor = _native.default_executor()
        self._workspace = torch.empty(self._plan.workspace_size(self._executor), dtype=torch.uint8)
        self.results: list[Tensor] = [operand.array for operand in self._call.out] or [
            torch.empty_strided(desc.shape, desc.strides, dtype=getattr(torch, desc.dtype))
            for desc in self._plan.results
        ]
        inputs = [operand.address if operand else 0 for operand in self._call.inputs]
        addresses = inputs + [result.data_ptr() for result in self.results]
        self._arguments = addresses, self._workspace.data_ptr(), len(self._workspace)

    def run(self) -> Sequence[Tensor]:
        self._plan.run(*self._arguments, self._executor, 0)
        return self.results

    def runner(self) -> Runner:
        return Runner(self._plan.kernel_name, self.run, len(self._workspace))


def _regions(case: RegionCase) -> _Planned:
    w = case.workload
    function = getattr(poolkit, case.operator)
    pyramid = case.operator.startswith("multilevel")
    options: list[object] = [w.level_scales if pyramid else w.spatial_scale]
    if "align" in case.operator:
        options += [w.sampling_ratio, w.aligned]
    if not case.operator.endswith("backward"):
        features = case.maps if pyramid else case.x
        return _Planned(function, features, case.boxes, w.output_size, *options)
    out = [empty(shape, case.x.dtype, case.layout) for shape in w.level_shapes]
    if pyramid:
        return _Planned(function, case.grad, case.boxes, w.level_shapes, *options, out=out)
    indices = [case.indices] if case.operator == "roi_pool_backward" else []
    return _Planned(function, case.grad, case.boxes, *indices, w.x, *options, out=out[0])


def _windows(case: WindowCase) -> Runner:
    w = case.workload
    name = f"max_pool{len(w.kernel)}d"
    if case.operator == "max_pool":
        return _Planned(getattr(poolkit, name), case.x, *w.options).runner()
    if case.operator == "max_pool3d_grad":
        return _Planned(poolkit.max_pool3d_grad, case.x, case.grad, *w.options).runner()

    forward = _Planned(getattr(poolkit, name), case.x, *w.options, True, index_kind="window")
    y, indices = forward.results
    backward = _Planned(
        getattr(poolkit, f"{name}_backward"),
        *(case.grad, indices, w.x, *w.options),
        index_kind="window",
    )

    def run() -> Sequence[Tensor]:
        forward.run()
        return y, *backward.run()

    passes = forward.runner(), backward.runner()
    kernels = " + ".join(one.configuration for one in passes)
    return Runner(kernels, run, max(one.workspace_bytes for one in passes))


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer the one configuration there is."""
    poolkit.set_num_threads(threads)
    yield _regions(case).runner() if isinstance(case, RegionCase) else _windows(case)
