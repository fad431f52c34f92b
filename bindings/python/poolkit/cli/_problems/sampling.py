"""ROIAlign with every step rounded to the type of its box.

It models faulty kernels, which the library has no way to compute, and is never a golden.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._problems.base import MOST_LINKS


class Samples(NamedTuple):
    """Each is [bin, sample, corner]. A sample off the map has the cell -1 and no weight."""

    cells: Array
    weights: Array


def _along_axis(
    ends: Array, side: int, bins: int, scale: float, ratio: int, aligned: bool
) -> Samples:
    number = ends.dtype.type
    start, end = ends * number(scale) - number(0.5 * aligned)
    step = (end - start if aligned else max(end - start, number(1))) / number(bins)
    if not max(abs(float(step)), ratio) * bins < math.isqrt(MOST_LINKS // 4):
        raise ValueError("too many samples to list")
    grid = ratio if ratio > 0 else max(math.ceil(float(step)), 0)
    # torchvision adds its 0.5 to an integer, and only then rounds to the type.
    within = (np.arange(grid) + 0.5).astype(number) * step / number(grid)
    position = (start + np.arange(bins).astype(number) * step)[:, None] + within
    on_map = (position >= -1) & (position <= side)
    position = position.astype(np.float64).clip(0, side - 1)
    low = position.astype(np.int64)
    high_weight = (position - low).astype(number)
    cells = np.stack([low, np.minimum(low + 1, side - 1)], -1)
    weights = np.stack([number(1) - high_weight, high_weight], -1)
    cells[~on_map], weights[~on_map] = -1, 0
    return Samples(cells, weights)


def samples_of(
    box: Array, sides: Sequence[int], bins: Sequence[int], scale: float, ratio: int, aligned: bool
) -> Samples:
    """`box` is x1, y1, x2, y2."""
    rows = _along_axis(box[1::2], sides[0], bins[0], scale, ratio, aligned)
    columns = _along_axis(box[::2], sides[1], bins[1], scale, ratio, aligned)
    y, y_weight = (array[:, None, :, None, :, None] for array in rows)
    x, x_weight = (array[None, :, None, :, None, :] for array in columns)
    shape = math.prod(bins), y.shape[2] * x.shape[3], 4
    cells = np.where((y < 0) | (x < 0), -1, y * sides[1] + x)
    return Samples(cells.reshape(shape), (y_weight * x_weight).reshape(shape))


def average(planes: Array, samples: Samples) -> Array:
    """[channel, bin], from [channel, cell]."""
    bins, count, _ = samples.cells.shape
    total = np.zeros((len(planes), bins), planes.dtype)
    for sample in range(count):
        terms = planes[:, samples.cells[:, sample]] * samples.weights[:, sample]
        total += terms[..., 0] + terms[..., 1] + terms[..., 2] + terms[..., 3]
    means: Array = total / planes.dtype.type(max(count, 1))
    return means


def spread(gradient: Array, samples: Samples, planes: Array) -> None:
    """Adds the gradient of `average`, [channel, bin], to `planes`."""
    count = planes.dtype.type(samples.cells.shape[1])
    terms = gradient[:, :, None, None] * samples.weights / count
    for plane, its_terms in zip(planes, terms, strict=True):
        np.add.at(plane, samples.cells, its_terms)
