"""Says where the errors are and what they have in common. It states facts, and guesses nothing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._job import Job
from poolkit.cli._problems.base import Region
from poolkit.cli._problems.derived import Gradient
from poolkit.cli._rounding import PRECISION

# A region is named if scattered errors would all fall inside it less often than this.
_CHANCE = 1e-3
_MOST_RUNS = 3
_FEWEST_FOR_A_PATTERN = 8
_SLIGHT = 1 / 16


class Location(NamedTuple):
    #: Such as "channels 64 to 71". Every error is in all of them.
    places: list[str]
    #: Such as "all zero there", or "".
    values: str
    #: Whether the errors fill a block of memory that holds one value throughout.
    untouched: bool


def _words_for(noun: str, indices: Array, length: int) -> str | None:
    """None if no short phrase names exactly these indices of an axis."""
    nouns = f"{noun}es" if noun == "box" else f"{noun}s"
    ends = {(0,): "first", (length - 1,): "last", (0, length - 1): "first and last"}
    if noun.endswith(("slice", "row", "column")) and (end := ends.get(tuple(indices[:3]))):
        return f"the {end} {noun}"
    steps = np.diff(indices)
    if len(indices) > _MOST_RUNS and steps[0] > 1 and (steps == steps[0]).all():
        return f"{nouns} {indices[0]}, {indices[1]}, ... {indices[-1]}"
    runs = np.split(indices, np.flatnonzero(steps > 1) + 1)
    if len(runs) > _MOST_RUNS:
        return None
    words = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    listed = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"{nouns if len(indices) > 1 else noun} {listed}"


def _lookalikes(mask: Array) -> int:
    """How many ways an axis has of choosing as many runs. Any few errors would fit one of them."""
    if mask.size not in mask.shape:
        return 1
    edges = int(np.count_nonzero(np.diff(np.r_[0, mask.ravel(), 0])))
    return math.comb(mask.size + 1, min(edges, 2 * _MOST_RUNS))


def _projected(mask: Array, like: Array) -> Array:
    """Whether each element of `like` has any of `mask` among those that it broadcasts to."""
    shape = (1,) * (mask.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis, extent in enumerate(shape) if extent == 1)
    return np.asarray(mask.any(axis=axes, keepdims=True))


def _along_axes(job: Job, wrong: Array) -> Iterator[Region]:
    problem = job.problem
    kind = "" if isinstance(problem, Gradient) else "output "
    outer = "box" if problem.axis_names[0] == "box" else "image"
    nouns = [outer, "channel", *(kind + side for side in problem.side_names)][-wrong.ndim :]
    grid: tuple[Array, ...] = np.indices(wrong.shape, sparse=True)
    for noun, positions in zip(nouns, grid, strict=True):
        indices = np.flatnonzero(_projected(wrong, positions))
        if _words_for(noun, indices, positions.size) is None:
            indices = np.arange(indices[0], indices[-1] + 1)
        yield Region(str(_words_for(noun, indices, positions.size)), np.isin(positions, indices))

    sides = [one for one in grid[-problem.spatial_axes :] if one.size > 1]
    first, last = (sum(one == end % one.size for one in sides) for end in (0, -1))
    if len(sides) > 1:
        either = " or ".join(problem.side_names)
        yield Region(f"the first {kind}{either}", np.asarray(first) > 0)
        yield Region(f"the last {kind}{either}", np.asarray(last) > 0)
        yield Region(f"the {kind}border", np.asarray(first + last) > 0)


def _tails_in_memory(job: Job, wrong: Array) -> Iterator[Region]:
    """Those that are mostly wrong, as where a loop of whole vectors stops short."""
    stored = job.output_layout.to_stored(wrong)
    blocks = {"of the file": stored.shape}
    if job.output_layout.name == "planar":
        blocks = {"of each plane": wrong.shape[-job.problem.spatial_axes :]} | blocks
    for name, shape in blocks.items():
        hits = np.logical_or.reduce(stored.reshape(-1, math.prod(shape)))
        tail = np.arange(hits.size) >= hits.argmax()
        if hits[tail].mean() > 0.75:
            mask = job.output_layout.to_planar(tail.reshape(shape))
            yield Region(f"the last {tail.sum():,} elements {name}", mask)


def _by_golden(golden: Array) -> Iterator[Region]:
    yield Region("where the golden is NaN", np.isnan(golden))
    yield from (Region(f"where the golden is {end}", golden == end) for end in (-np.inf, np.inf))
    yield Region("where the golden is zero", golden == 0)
    yield Region("where the golden is negative", golden < 0)


def _pattern(actual: Array, golden: Array, type_name: str) -> str:
    """What the wrong values have in common."""
    if len(actual) > 1 and len(np.unique(actual)) == 1:
        return f"all {'zero' if actual[0] == 0 else f'{actual[0]:.6g}'.replace('nan', 'NaN')} there"
    if len(actual) < _FEWEST_FOR_A_PATTERN or not np.isfinite([actual, golden]).all():
        return ""
    epsilon = PRECISION.get(type_name, [0])[0]
    slack = 4 * epsilon * (np.abs(actual) + np.abs(golden).mean())
    ratio, offset = np.median(actual / golden), np.median(actual - golden)
    if (np.abs(actual - ratio * golden) <= slack).all() and abs(ratio - 1) > 1e-4 + 16 * epsilon:
        return f"all {ratio:.5g} times the golden"
    if (np.abs(actual - golden - offset) <= slack).all() and abs(offset) > slack.max():
        return f"all off by {offset:+.4g}"
    if (actual < golden).all() or (actual > golden).all():
        return f"all too {'small' if offset < 0 else 'large'}"
    largest, typical = np.abs(actual - golden).max(), np.abs(golden).mean()
    if largest < _SLIGHT * typical:
        return f"all slight, at most {largest:.1e} on outputs near {typical:.1e}"
    return ""


def locate(job: Job, actual: Array, wrong: Array) -> Location:
    """`actual` and `wrong` are in planar order, and some element is wrong."""
    golden, count = job.result.astype(np.float64), int(np.count_nonzero(wrong))
    on_axes = dict(_along_axes(job, wrong))
    blocks = [*map(Region._make, on_axes.items()), *_tails_in_memory(job, wrong)]
    special = list(job.problem.regions())
    regions = [*special, *blocks, *_by_golden(golden)]
    regions = [region for region in regions if not (wrong & ~region.mask).any()]
    # A zero on both sides, as in most of a gradient, is no sign that a kernel is right there.
    places, inside = [], (golden != 0) | wrong
    for name, mask in sorted(regions, key=lambda region: region.mask.mean()):
        # Errors come in clumps, such as whole boxes, so chance is counted in the mask's own units.
        hits, candidates = _projected(wrong, mask), _projected(inside, mask)
        share = np.count_nonzero(inside & mask) / np.count_nonzero(inside)
        filled = np.array_equal(hits, candidates & mask)
        chance = share ** (count if filled else np.count_nonzero(hits))
        if chance * (_lookalikes(mask) if name in on_axes else 1) < _CHANCE:
            places.append(name)
            inside &= mask

    actual = actual.astype(np.float64)
    block = np.ones(wrong.shape, bool)
    for _, mask in blocks:
        block &= mask if not (wrong & ~mask).any() else True
    # What the operator treats apart, such as an empty bin, may well be given a wrong constant.
    apart = any(region.name in places for region in special)
    untouched = count > 1 and not apart and len(np.unique(actual[block])) == 1
    values = _pattern(actual[wrong], golden[wrong], job.result.dtype.name)
    return Location(places, values, untouched)
