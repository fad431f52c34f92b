"""Looks for the reason why an output failed. Nothing here changes the verdict."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._job import Job
from poolkit.testing import Comparison, compare

# The gap between 1 and the next number, and the smallest normal number.
_PRECISION = {
    "float64": (2.0**-52, 2.0**-1022),
    "float32": (2.0**-23, 2.0**-126),
    "float16": (2.0**-10, 2.0**-14),
    "bfloat16": (2.0**-7, 2.0**-126),
}
# Roundings that a term goes through besides the sum: its weight, its product and the division.
_OTHER_ROUNDINGS = 4
# An output is near zero if its terms cancel to less than this share of their magnitude.
_NEAR_ZERO = 1 / 16
# A confusion that does not pass is still named if it cuts MERE to less than this share.
_MUCH_CLOSER = 1 / 100
_SAMPLE_STEP = 31


@dataclass(frozen=True)
class Diagnosis:
    kind: Literal["would_pass", "much_closer", "summation_order"]
    message: str
    #: Flags that state the confusion, or "" if there are none.
    flags: str = ""


class _Candidate(NamedTuple):
    cause: str
    flags: str
    #: What a kernel with this confusion would have stored.
    stored: Array


def _layout_candidates(job: Job, shape: tuple[int, ...]) -> Iterator[_Candidate]:
    output, other = job.output_layout, job.output_layout.other()

    def in_other_layout(result: Array) -> Array:
        # A dump of the wrong layout often bears the right layout's shape.
        stored = other.to_stored(result)
        return stored.reshape(shape) if shape == output.to_stored(result).shape else stored

    stored = in_other_layout(job.result)
    flags = f"--output-layout {other.name}" if shape == other.to_stored(job.result).shape else ""
    yield _Candidate(f"the output in the other layout, {other.name}", flags, stored)

    result = job.problem.rearranged(job.layout.misread).compute()
    cause = f"the input's memory read in the other layout, {job.layout.other().name}"
    yield _Candidate(cause, "", output.to_stored(result))
    yield _Candidate("both input and output in the other layout", "", in_other_layout(result))


def _candidates(job: Job, shape: tuple[int, ...]) -> Iterator[_Candidate]:
    for cause, flags, problem in job.problem.confusions():
        with contextlib.suppress(ValueError):  # The other options may not suit these inputs.
            result = problem.compute().astype(job.result.dtype, copy=False)
            yield _Candidate(cause, flags, job.output_layout.to_stored(result))
    yield from _layout_candidates(job, shape)


def _is_far_off(actual: Array, candidate: Array, mere_to_beat: float) -> bool:
    """Whether a sample's errors alone rule a candidate out, which saves comparing the rest."""
    sample = compare(actual.flat[::_SAMPLE_STEP], candidate.flat[::_SAMPLE_STEP])
    return bool(sample.errors.sum() > max(mere_to_beat, sample.mere_threshold) * actual.size)


def find_confusion(job: Job, actual: Array, failed: Comparison | None) -> Diagnosis | None:
    """`actual` is as it was stored. `failed` is None if even its shape is wrong."""
    closest, least_mere = None, failed.mere * _MUCH_CLOSER if failed is not None else None
    for cause, flags, stored in _candidates(job, actual.shape):
        if stored.shape != actual.shape or _is_far_off(actual, stored, least_mere or 0):
            continue
        trial = compare(actual, stored, dtype=job.result.dtype)
        named = f"{cause} ({flags})" if flags else cause
        if trial.passed:
            return Diagnosis("would_pass", f"It would pass with {named}.", flags)
        bar = trial.mere_threshold if least_mere is None else least_mere
        if trial.mere < bar and trial.nan_mismatches == trial.inf_mismatches == 0:
            least_mere = trial.mere
            message = (
                f"It comes much closer with {named}, yet still fails: "
                f"MERE {trial.mere:.3e}, MARE {trial.mare:.3e}."
            )
            closest = Diagnosis("much_closer", message, flags)
    return closest


def blame_summation_order(job: Job, actual: Array, failed: Comparison) -> Diagnosis | None:
    """`actual` is in planar order."""
    breaking = failed.errors >= failed.mare_threshold
    if failed.nan_mismatches or failed.inf_mismatches or not breaking.any():
        return None
    terms = job.problem.terms()
    if terms is None:
        return None

    differing = failed.errors > 0
    got, golden, number, magnitude = (
        np.broadcast_to(array, actual.shape)[differing].astype(np.float64)
        for array in (actual, job.result, *terms)
    )
    sum_epsilon, _ = _PRECISION[terms.magnitude.dtype.name]
    epsilon, smallest_normal = _PRECISION[job.result.dtype.name]
    # Any order errs by at most half of this, and so does the golden's.
    rounding = (number + _OTHER_ROUNDINGS) * sum_epsilon * magnitude
    last_place = epsilon * np.maximum(np.abs(golden), smallest_normal)
    near_zero = np.abs(golden) <= np.maximum(_NEAR_ZERO * magnitude, smallest_normal)
    within_rounding = np.isfinite(rounding) & (np.abs(got - golden) <= rounding + last_place)
    if not (within_rounding.all() and near_zero[breaking[differing]].all()):
        return None
    return Diagnosis(
        "summation_order",
        f"A different summation order explains it: only outputs near zero break MARE "
        f"({np.count_nonzero(breaking):,} of them), and every error is within float rounding of "
        "the summed terms. The specification still fails it.",
    )
