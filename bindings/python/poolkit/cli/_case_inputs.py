"""The random inputs of a case, in planar order.

The terms of a sum never cancel, and the corners of a box are exact in every type. So a right kernel
passes whatever the order of its arithmetic.
"""

from typing import Any

import numpy as np

import poolkit
from poolkit.cli._case_tables import BoxKind, Case, Fill
from poolkit.cli._files import Array
from poolkit.cli._problems.base import Operator
from poolkit.cli._problems.boxes import Boxes, RoiAlignRotated
from poolkit.cli._problems.unpool import MaxUnpool

_SPECIAL_ANGLES = (0, 90, -90, 180, 45)


def values(random: np.random.Generator, shape: Any, dtype: Any, fill: Fill = "plain") -> Array:
    plain, chance = random.uniform(0.25, 4, shape), random.random(shape)
    if fill == "near_ties":
        one = np.ones(shape, dtype).view(f"i{dtype.itemsize}")
        near: Array = (one + random.integers(0, 24, shape, one.dtype)).view(dtype)
        return near
    filled: dict[Fill, Array] = {
        "plain": plain,
        "negative": np.concatenate([plain[:, :1], -plain[:, 1:]], axis=1),
        "ties": np.floor(plain).clip(1) - 1,
        "nan": np.where(chance < 0.04, np.nan, plain),
        "infinite": np.select([chance < 0.02, chance < 0.95], [np.inf, -np.inf], -plain),
    }
    return filled[fill].astype(dtype)


def _corners(random: np.random.Generator, kind: BoxKind, sides: Array) -> Array:
    """[box, first or second, x then y], in cells."""
    count = 131 if kind == "crowd" else 13
    starts, sizes = {
        "edges": ((-0.6, 1.2), (0.3, 0.8)),
        "large": ((0, 0.15), (0.6, 0.8)),
    }.get(kind, ((0.1, 0.4), (0.2, 0.45)))
    first = random.uniform(*starts, (count, len(sides))) * sides
    size = random.uniform(*sizes, first.shape) * sides
    if kind == "tiny":
        size[4:] = random.uniform(-0.2, 0.8, size[4:].shape).clip(0)
    if kind == "inverted":
        first, size = first + size, size * random.choice([-1, -1, 1], first.shape)
    if kind == "edges":
        first[:2], size[:2] = [[0], [-2]], [sides, sides + 4]
    corners = np.stack([first, first + size], axis=1)
    return np.floor(corners - 4) + 0.5 if kind == "halves" else np.round(corners * 4) / 4


def _boxes(random: np.random.Generator, case: Case, x: Array, rotated: bool) -> Array:
    corners = _corners(random, case.boxes, np.array(x.shape[:1:-1]))
    corners /= case.options["spatial_scale"][::-1]
    rows = corners.reshape(len(corners), -1)
    if rotated:
        degrees = np.r_[_SPECIAL_ANGLES, random.uniform(-180, 180, len(rows))][: len(rows)]
        angles = np.radians(degrees) if case.options["radians"] else degrees
        rows = np.c_[corners.mean(axis=1), corners[:, 1] - corners[:, 0], angles]
    # The specifications give boxes the type of x.
    images = random.permutation(len(rows)) % len(x)
    return np.column_stack([images, rows]).astype(x.dtype)


def inputs_of(
    random: np.random.Generator, case: Case, kind: type[Operator], axes: int, dtype: Any
) -> dict[str, Array]:
    x = values(random, (*case.shape[:2], *case.shape[-axes:]), dtype, case.fill)
    if issubclass(kind, Boxes):
        return {"x": x, "boxes": _boxes(random, case, x, kind is RoiAlignRotated)}
    if kind is MaxUnpool:
        pool = getattr(poolkit, f"max_pool{axes}d")
        window = (case.options[name] for name in ("kernel_size", "stride", "padding"))
        _, indices = pool(x, *window, return_indices=True)
        return {"x": values(random, indices.shape, dtype, case.fill), "indices": indices}
    return {"x": x}
