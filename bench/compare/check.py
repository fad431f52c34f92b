"""Makes sure that every contender computes the same thing before any is timed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.compare.cases import Case, RegionCase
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


def _has_exact_bin_edges(case: RegionCase) -> Tensor:
    """Find the boxes whose ROIPooling bins are the same in float32 and in exact arithmetic."""
    corners = (case.boxes[:, 1:] * case.workload.spatial_scale + 0.5).floor()
    exact = torch.ones(len(corners), dtype=torch.bool)
    for axis, bins in zip((1, 0), case.workload.output_size, strict=True):
        cells = (corners[:, axis + 2] - corners[:, axis] + 1).clamp(min=1)[:, None]
        steps = torch.arange(bins + 1)
        rounded, true = steps * (cells / bins), steps * cells.double() / bins
        exact &= ((rounded.floor() == true.floor()) & (rounded.ceil() == true.ceil())).all(dim=1)
    return exact


def _difference(got: Tensor, wanted: Tensor, relative: float, absolute: float) -> str | None:
    if got.shape != wanted.shape:
        return f"its shape is {tuple(got.shape)}, not {tuple(wanted.shape)}"
    largest = float((got - wanted).abs_().amax())
    if largest <= absolute:  # Far quicker than isclose, and nearly always enough.
        return None
    wrong = int((~torch.isclose(got, wanted, relative, absolute)).sum())
    return f"{wrong} of {got.numel()} values differ, by up to {largest:.3g}" if wrong else None


def check(case: Case, library: str, actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """Raise Disagreement unless the results match."""
    if (library, case.operator) == ("openvino", "roi_pool") and isinstance(case, RegionCase):
        # It alone computes bin edges in integers, which defines another result for a few boxes.
        comparable = _has_exact_bin_edges(case)
        actual, expected = [actual[0][comparable]], [expected[0][comparable]]
    for got, wanted in zip(actual, expected, strict=True):
        if difference := _difference(got, wanted, *_tolerance(case, library)):
            where = f"{case.operator}, {case.workload.name}, {case.x.dtype}, {case.layout}"
            raise Disagreement(f"{library} on {where}: {difference}")
