"""Looks for a known bug that reproduces a failed output."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from poolkit._arrays import dtype_named
from poolkit.cli._files import Array
from poolkit.cli._job import Job
from poolkit.cli._problems.base import Confusion
from poolkit.cli._problems.derived import Indices
from poolkit.testing import Comparison, compare

# A confusion that does not pass is still named if it leaves only rounding, and that is less than
# this share of the errors.
_MUCH_CLOSER = 1 / 16
_OTHER_HALF = {"float16": "bfloat16", "bfloat16": "float16"}


@dataclass(frozen=True)
class Diagnosis:
    kind: Literal["would_pass", "much_closer", "summation_order", "half_precision", "unwritten"]
    message: str
    #: Flags that state the confusion, or "" if there are none.
    flags: str = ""


def _computed(confusion: Confusion, like: Array) -> Array | None:
    try:
        return confusion.compute().astype(like.dtype, copy=False)
    except ValueError:  # Other options may not suit these inputs.
        return None


def _distances(actual: Array, other: Array) -> Array:
    """They are inf where a NaN or an infinity is on one side only."""
    actual, other = actual.astype(np.float64), other.astype(np.float64)
    distances = np.nan_to_num(np.abs(actual - other), nan=np.inf, posinf=np.inf)
    return np.where((actual == other) | (np.isnan(actual) & np.isnan(other)), 0, distances)


def _largest(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0))


def _leaves_only_rounding(actual: Array, model: Array, golden: Array | None, limit: float) -> bool:
    left = _distances(actual, model)
    before = np.inf if golden is None else _distances(actual, golden).sum()
    return bool(left.max() <= limit * _largest(model) and left.sum() < _MUCH_CLOSER * before)


def _worth_computing(job: Job, actual: Array, failed: Comparison) -> Iterator[Confusion]:
    """Channels are independent, so one of them rules most confusions out at little cost."""
    axis = -job.problem.spatial_axes - 1
    worst = failed.worst[0].index[axis]

    def one_channel(array: Array) -> Array:
        return array.take([worst], axis)

    got, trials = one_channel(actual), job.problem.rearranged(one_channel).confusions()
    for trial, confusion in zip(trials, job.problem.confusions(), strict=True):
        model = _computed(trial, job.result)
        if model is None or model.size != got.size:
            continue
        limit = failed.mare_threshold * _largest(model)
        if model.shape != got.shape or _distances(got, model).max() <= limit:
            yield confusion


def _other_storage(job: Job, shape: tuple[int, ...]) -> Iterator[tuple[str, str, Array]]:
    """The right numbers, stored wrongly."""
    output, other = job.output_layout, job.output_layout.other()
    stored = other.to_stored(job.result)
    states_it = len(shape) == 1 or shape == stored.shape
    flags = f"--output-layout {other.name}" if states_it else ""
    yield f"the output in the other layout, {other.name}", flags, stored

    result = job.problem.rearranged(job.layout.misread).compute()
    cause = f"the input's memory read in the other layout, {job.layout.other().name}"
    yield cause, "", output.to_stored(result)
    yield "both input and output in the other layout", "", other.to_stored(result)

    if other_half := _OTHER_HALF.get(job.result.dtype.name):
        with contextlib.suppress(ImportError):
            bits = output.to_stored(job.result).astype(np.float32).astype(dtype_named(other_half))
            yield f"the output stored as {other_half}", "", bits.view(stored.dtype)

    axes = range(-job.problem.spatial_axes, 0)
    what = "bins" if job.problem.axis_names[0] == "box" else "output's axes"
    for first in axes[:-1]:
        sides = " and ".join(f"{job.problem.side_names[axis]}s" for axis in (first, -1))
        transposed = output.to_stored(job.result.swapaxes(first, -1))
        yield f"the {what} transposed, {sides} swapped", "", transposed


def _candidates(
    job: Job, actual: Array, failed: Comparison | None
) -> Iterator[tuple[str, str, Array]]:
    """Causes, their flags, and what a kernel that has them stores."""
    expected = job.output_layout.to_stored(job.result).shape
    confusions = job.problem.confusions()
    # Some kinds of index count channels.
    if failed is not None and not isinstance(job.problem, Indices):
        planar = job.output_layout.to_planar(actual.reshape(expected))
        confusions = _worth_computing(job, planar, failed)
    for confusion in confusions:
        if (model := _computed(confusion, job.result)) is not None:
            yield confusion.cause, confusion.flags, job.output_layout.to_stored(model)
    yield from _other_storage(job, actual.shape)


def find_confusion(
    job: Job, actual: Array, failed: Comparison | None, threshold: float | None
) -> Diagnosis | None:
    """`actual` is as it was stored, and may be flat. `failed` is None if even its size is wrong."""
    golden, closest = job.output_layout.to_stored(job.result), None
    # A flat dump has no shape, and one in the wrong order often bears the right order's.
    reshapes = actual.ndim == 1 or actual.shape == golden.shape
    for cause, flags, stored in _candidates(job, actual, failed):
        if stored.shape != actual.shape and not (reshapes and stored.size == actual.size):
            continue
        stored = stored.reshape(actual.shape)
        trial = compare(actual, stored, dtype=golden.dtype, threshold=threshold)
        named = f"{cause} ({flags})" if flags else cause
        # A narrow miss can turn into a pass by luck.
        if trial.passed and (failed is None or trial.mare <= failed.worst[0].error / 4):
            return Diagnosis("would_pass", f"It would pass with {named}.", flags)
        before = None if failed is None else golden.reshape(actual.shape)
        if closest is None and _leaves_only_rounding(actual, stored, before, trial.mare_threshold):
            message = f"It comes much closer with {named}; what remains has the size of rounding."
            closest = Diagnosis("much_closer", message, flags)
    return closest
