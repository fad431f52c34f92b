"""Makes sure that every contender computes the same thing before any is timed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.compare.cases import Case
from bench.compare.libraries import poolkit


class Disagreement(Exception):
    """A library's result is not the expected one."""


def expected_results(case: Case) -> list[Tensor]:
    """Run poolkit in float32 and round once.

    In float32 it is the peers that vouch for this result, and for half types it is the definition.
    """
    (runner,) = poolkit.runners(case.to(torch.float32), threads=torch.get_num_threads())
    return [result.to(case.x.dtype) for result in runner.run()]


def _tolerance(case: Case, library: str) -> tuple[float, float]:
    """Give a relative and an absolute one. The data are standard normal."""
    if case.grad.numel():  # Each library adds up a gradient in its own order.
        return max(torch.finfo(case.x.dtype).eps, 1e-4), 1e-4
    if case.operator == "roi_align" and library in ("onnxruntime", "openvino"):
        return 0, 1e-3  # They round the positions of samples differently.
    return 0, 0


def _largest_difference(a: Tensor, b: Tensor) -> float:
    return float((a - b).abs_().amax())


def check(case: Case, library: str, actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """Raise Disagreement unless the results match."""
    relative, absolute = _tolerance(case, library)
    for got, wanted in zip(actual, expected, strict=True):
        if got.shape != wanted.shape:
            problem = f"its shape is {tuple(got.shape)}, not {tuple(wanted.shape)}"
        elif _largest_difference(got, wanted) <= absolute:  # Far quicker than the next test.
            continue
        elif torch.allclose(got, wanted, relative, absolute):
            continue
        else:
            wrong = int((~torch.isclose(got, wanted, relative, absolute)).sum())
            largest = _largest_difference(got, wanted)
            problem = f"{wrong} of {got.numel()} values differ, by up to {largest:.3g}"
        where = f"{case.operator}, {case.workload.name}, {case.x.dtype}, {case.layout}"
        raise Disagreement(f"{library} on {where}: {problem}")
