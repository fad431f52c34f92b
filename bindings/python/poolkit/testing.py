"""The specification's accuracy standard, for judging any implementation's output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Comparison", "Difference", "compare"]

# The specification gives none for float64, which is held to float32's. Integers must be equal.
_THRESHOLDS = {"float64": 2.0**-13, "float32": 2.0**-13, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_MARE_FACTOR = 10
_DENOMINATOR_FLOOR = 1e-7
_WORST_COUNT = 5


@dataclass(frozen=True)
class Difference:
    """An element that differs. `error` is relative, and inf for a NaN or inf mismatch."""

    index: tuple[int, ...]
    actual: float
    golden: float
    error: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. It is true if it passed, and prints as a report."""

    #: The mean and the largest relative error, over the elements that are finite on both sides.
    mere: float
    mare: float
    mere_threshold: float
    mare_threshold: float
    #: Elements that are NaN on one side only.
    nan_mismatches: int
    #: The other elements that are infinite on one side only, or with opposite signs.
    inf_mismatches: int
    #: The largest differences, worst first.
    worst: tuple[Difference, ...]
    #: Each element's relative error, and inf for a mismatch.
    errors: NDArray[np.float64] = field(repr=False)

    @property
    def passed(self) -> bool:
        return (
            _meets(self.mere, self.mere_threshold)
            and _meets(self.mare, self.mare_threshold)
            and self.nan_mismatches == self.inf_mismatches == 0
        )

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.report()

    def report(self, locate: Callable[[tuple[int, ...]], str] = str) -> str:
        """The verdict, the measures and the worst elements, whose indices `locate` words."""
        differing = np.count_nonzero(self.errors)
        lines = [
            f"{'PASS' if self else 'FAIL'}: {differing:,} of {self.errors.size:,} elements differ",
            _measure_line("MERE", self.mere, self.mere_threshold),
            _measure_line("MARE", self.mare, self.mare_threshold),
            f"  NaN mismatches {self.nan_mismatches:,}, inf mismatches {self.inf_mismatches:,}",
        ]
        if self.worst:
            places = [locate(difference.index) for difference in self.worst]
            width = max(len(place) for place in ["worst elements", *places])
            lines.append(
                f"  {'worst elements':{width}} {'actual':>16} {'golden':>16} {'error':>10}"
            )
            lines += [
                f"  {place:{width}} {one.actual:16.9g} {one.golden:16.9g} {one.error:10.3e}"
                for place, one in zip(places, self.worst, strict=True)
            ]
        return "\n".join(lines)


def _meets(measure: float, threshold: float) -> bool:
    return measure < threshold or measure == 0


def _measure_line(name: str, measure: float, threshold: float) -> str:
    verdict = "ok" if _meets(measure, threshold) else "too large"
    return f"  {name} {measure:.3e}  threshold {threshold:.3e}  {verdict}"


def _threshold(name: str, type_name: str) -> float:
    if type_name in _THRESHOLDS:
        return _THRESHOLDS[type_name]
    if type_name.startswith(("int", "uint")):
        return 0.0
    floating = ", ".join(_THRESHOLDS)
    raise TypeError(
        f"{name} has type {type_name}, but must be an integer type or one of {floating}"
    )


def _values_and_threshold(name: str, array: Any) -> tuple[NDArray[Any], float]:
    if hasattr(array, "detach"):  # A PyTorch tensor. NumPy cannot take its bfloat16.
        threshold = _threshold(name, str(array.dtype).removeprefix("torch."))
        tensor = array.detach().cpu()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(), threshold
    values = np.asarray(array)
    return values, _threshold(name, values.dtype.name)


def _worst(actual: NDArray[Any], golden: NDArray[Any], errors: NDArray[Any]) -> list[Difference]:
    remaining = errors.flatten()
    worst = []
    for _ in range(min(_WORST_COUNT, int(np.count_nonzero(remaining)))):
        position = remaining.argmax()
        remaining[position] = 0
        index = tuple(int(i) for i in np.unravel_index(position, errors.shape))
        worst.append(Difference(index, *(float(side[index]) for side in (actual, golden, errors))))
    return worst


def compare(
    actual: Any, golden: Any, *, dtype: Any = None, threshold: float | None = None
) -> Comparison:
    """Judges `actual` by the specification's standard.

    With e = |actual - golden| / (|golden| + 1e-7), it passes if mean(e), the MERE, is below T and
    max(e), the MARE, is below 10 T. T is 2**-13 for float32 and float64, 2**-10 for float16 and
    2**-7 for bfloat16; integers must be equal. NaN and inf must appear in the same places.

        >>> result = poolkit.testing.compare(my_kernel(x), poolkit.avg_pool2d(x, 2))
        >>> assert result, str(result)

    Args:
        actual: A NumPy array or a PyTorch tensor.
        golden: Another of the same shape.
        dtype: The type whose T applies, or its name. By default, the less precise of the two.
        threshold: Another T. Pass 0, which asks for equality, for an operator that only selects.
    """
    if threshold is not None and not 0 <= threshold < np.inf:
        raise ValueError(f"threshold is {threshold}, but must be finite and not negative")
    got, actual_threshold = _values_and_threshold("actual", actual)
    wanted, golden_threshold = _values_and_threshold("golden", golden)
    if got.shape != wanted.shape:
        raise ValueError(
            f"actual has shape {list(got.shape)}, but must have golden's, {list(wanted.shape)}"
        )
    standard = max(actual_threshold, golden_threshold)
    if dtype is not None:
        name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
        standard = _threshold("dtype", name)
    threshold = standard if threshold is None else float(threshold)

    with np.errstate(invalid="ignore", over="ignore"):
        unequal = got != wanted  # Before widening, which would round large integers.
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        errors = np.asarray(np.abs(got - wanted) / (np.abs(wanted) + _DENOMINATOR_FLOOR))
    errors[unequal & (errors == 0)] = np.finfo(np.float64).eps
    finite = np.isfinite(got) & np.isfinite(wanted)
    nan_mismatch = np.isnan(got) != np.isnan(wanted)
    inf_mismatch = unequal & ~finite & ~np.isnan(got) & ~np.isnan(wanted)
    errors[~finite] = 0
    mere = float(errors.sum()) / max(int(np.count_nonzero(finite)), 1)
    mare = float(errors.max(initial=0))
    errors[nan_mismatch | inf_mismatch] = np.inf
    return Comparison(
        mere=mere,
        mare=mare,
        mere_threshold=threshold,
        mare_threshold=_MARE_FACTOR * threshold,
        nan_mismatches=int(np.count_nonzero(nan_mismatch)),
        inf_mismatches=int(np.count_nonzero(inf_mismatch)),
        worst=tuple(_worst(got, wanted, errors)),
        errors=errors,
    )
