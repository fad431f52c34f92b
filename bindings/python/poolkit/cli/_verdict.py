"""Judges one output, and gathers what can be said of a failed one."""

from argparse import Namespace
from dataclasses import dataclass, field

import numpy as np

from poolkit.cli._confusions import Diagnosis, find_confusion
from poolkit.cli._files import Array, describe, is_npy
from poolkit.cli._job import Job, source_of
from poolkit.cli._location import Location, locate
from poolkit.cli._rounding import Sums
from poolkit.testing import Comparison, compare

# Errors beyond this share of a typical output are located on their own if the rest are everywhere.
_LARGE = 1 / 16


@dataclass(frozen=True)
class Verdict:
    #: None if the output has the wrong shape.
    comparison: Comparison | None
    #: What is wrong with the shape, or what the comparison left out.
    note: str = ""
    #: Phrases that are true of all the errors.
    where: list[str] = field(default_factory=list)
    diagnosis: Diagnosis | None = None

    def __bool__(self) -> bool:
        return bool(self.comparison)


def _threshold(flags: Namespace, job: Job) -> float | None:
    """None stands for the specification's."""
    default = "exact" if job.problem.only_selects else "specification"
    chosen = default if flags.threshold is None else flags.threshold
    return None if chosen == "specification" else 0.0 if chosen == "exact" else float(chosen)


def _sums(job: Job, actual: Array) -> Sums | None:
    terms = job.problem.terms()
    return None if terms is None else Sums(actual, job.result, terms)


def _phrases(location: Location, lead: str = "only") -> list[str]:
    places = [f"{lead} {place}" for place in location.places[:1]]
    places += [f"only {place}" for place in location.places[1:]]
    return [*places, *filter(None, [location.values])]


def _where(job: Job, actual: Array, wrong: Array) -> tuple[list[str], bool]:
    """The phrases, and whether they describe memory that holds one value throughout."""
    location = locate(job, actual, wrong)
    if not (location.places or location.values):
        golden = job.result.astype(np.float64)
        typical = np.abs(np.nan_to_num(golden, posinf=0, neginf=0)).mean()
        large = wrong & ~(np.abs(actual.astype(np.float64) - golden) <= _LARGE * typical)
        if large.any() and (apart := locate(job, actual, large)).places:
            return _phrases(apart, "the large errors are only in"), False
    return _phrases(location), location.untouched


def _blame_summation_order(sums: Sums | None, failed: Comparison) -> Diagnosis | None:
    breaking = failed.errors >= failed.mare_threshold
    if sums is None or not (failed.mare_threshold and breaking.any()):
        return None
    if not (sums.within_rounding()[failed.errors > 0].all() and sums.near_zero()[breaking].all()):
        return None
    return Diagnosis(
        "summation_order",
        f"A different summation order explains it: only outputs near zero break MARE "
        f"({np.count_nonzero(breaking):,} of them), and every error is within float rounding of "
        "the summed terms. The specification still fails it.",
    )


def _blame_half_precision(sums: Sums | None) -> Diagnosis | None:
    for name in ("float16", "bfloat16"):
        if sums is not None and sums.look_summed_in(name):
            return Diagnosis(
                "half_precision",
                f"Sums in {name} explain it: the errors are those of rounding each step to half "
                "precision. The golden sums in float32 and rounds once.",
            )
    return None


def _explain(job: Job, stored: Array, actual: Array, failed: Comparison) -> Verdict:
    sums = _sums(job, actual)
    if diagnosis := _blame_summation_order(sums, failed):
        return Verdict(failed, diagnosis=diagnosis)
    wrong = failed.errors > 0
    if sums is not None and (beyond_rounding := wrong & ~sums.within_rounding()).any():
        wrong = beyond_rounding
    where, untouched = _where(job, actual, wrong)
    if untouched and len(np.unique(actual.astype(np.float64))) == 1:
        # Any confusion that puts every box off the map would reproduce it.
        message = "The output is blank: it was left unwritten, or no cell of the input was read."
        return Verdict(failed, where=where, diagnosis=Diagnosis("unwritten", message))
    diagnosis = find_confusion(job, stored, failed, failed.mere_threshold)
    if diagnosis is None and untouched:
        diagnosis = Diagnosis(
            "unwritten", "That memory holds one value, as if it was left unwritten."
        )
    return Verdict(failed, where=where, diagnosis=diagnosis or _blame_half_precision(sums))


def _explain_shape(flags: Namespace, job: Job, stored: Array) -> Verdict:
    """It is a kernel's fault in a suite, or if a bug accounts for it. Else it is the wrong file."""
    source, expected = source_of(flags, "actual"), job.output_layout.to_stored(job.result)
    mismatch = f"is {describe(stored)}, but the result is {describe(expected)}"
    if not is_npy(source.path):
        mismatch = f"has {stored.size:,} elements of {stored.dtype.name}, but the result is "
        mismatch += f"{describe(expected)}, which has {expected.size:,}"
        if (width := stored.nbytes / expected.size) in (1, 2, 4, 8):
            mismatch += f"; its size would fit a type of {width:g} bytes"
    if stored.size:
        diagnosis = find_confusion(job, stored, None, _threshold(flags, job))
        if diagnosis is not None or "golden" in flags:
            return Verdict(None, f"{source.path} {mismatch}", diagnosis=diagnosis)
    raise source.refusal(mismatch)


@np.errstate(all="ignore")
def judge(flags: Namespace, job: Job) -> Verdict:
    expected, threshold = job.output_layout.to_stored(job.result), _threshold(flags, job)
    if expected.size == 0:
        raise ValueError(f"the result is {describe(expected)}, so there is nothing to compare")
    stored = source_of(flags, "actual").read([-1], expected.dtype.name)
    if stored.shape not in (expected.shape, (expected.size,)):
        return _explain_shape(flags, job, stored)

    actual = job.output_layout.to_planar(stored.reshape(expected.shape))
    comparison = compare(actual, job.result, dtype=expected.dtype, threshold=threshold)
    # No specification fixes the order of these sums, and on a GPU it changes from run to run.
    free_order = flags.threshold is None and flags.operator.endswith("_backward")
    if not comparison and free_order and (sums := _sums(job, actual)):
        reordered = sums.within_rounding() & (comparison.errors > 0)
        rest = compare(np.where(reordered, job.result, actual), job.result, dtype=expected.dtype)
        if rest:
            count = np.count_nonzero(reordered)
            return Verdict(rest, f"{count:,} more differ only by rounding, as a gradient may.")
    return Verdict(comparison) if comparison else _explain(job, stored, actual, comparison)
