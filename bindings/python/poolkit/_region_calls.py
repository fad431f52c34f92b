"""The calls that ROI functions share. Their boxes differ only in the number of `columns`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poolkit._arguments import each, flag, integer, integers, real
from poolkit._arrays import borrow, borrow_boxes
from poolkit._call import Call, Planner, borrow_gradient, borrow_out, gradient_call, planar_gradient
from poolkit._operand import Operand


def sampling_options(ratio: int, aligned: bool) -> tuple[int, bool]:
    return integer("sampling_ratio", ratio), flag("aligned", aligned)


def level_rule(side: float, level: int) -> tuple[float, int]:
    return real("canonical_size", side), integer("canonical_level", level)


def _borrow_levels(levels: Any) -> Operand | None:
    if isinstance(levels, list | tuple):
        levels = np.array(integers("levels", levels), np.int64)
    return None if levels is None else borrow("levels", levels)


def _list_of_arrays(name: str, arrays: Any) -> Sequence[Any]:
    if not isinstance(arrays, list | tuple):
        raise TypeError(
            f"{name} is of type {type(arrays).__name__}, but must be a list of arrays, one a level"
        )
    return arrays


def map_call(planner: Planner, x: Any, boxes: Any, out: Any, *, columns: int) -> Call[Any]:
    inputs = [borrow("x", x), borrow_boxes("boxes", boxes, x, columns=columns)]
    return Call(planner, inputs, borrow_out(out))


def map_gradient_call(
    planner: Planner, gradient: Operand, boxes: Any, input_shape: Any, out: Any, *, columns: int
) -> Call[Any]:
    result = planar_gradient("input_shape", input_shape, gradient)
    inputs = [gradient, borrow_boxes("boxes", boxes, gradient.array, columns=columns)]
    return gradient_call(planner, inputs, result, out)


def pyramid_call(
    planner: Planner, features: Any, boxes: Any, levels: Any, out: Any, *, columns: int
) -> Call[Any]:
    maps = each("features", _list_of_arrays("features", features), borrow)
    rows = borrow_boxes("boxes", boxes, *features[:1], columns=columns)
    return Call(planner, [rows, _borrow_levels(levels), *maps], borrow_out(out), like=2)


def pyramid_gradient_call(
    planner: Planner,
    gradient: Operand,
    boxes: Any,
    levels: Any,
    input_shapes: Any,
    out: Any,
    *,
    columns: int,
) -> Call[Any]:
    results = each(
        "input_shapes", input_shapes, lambda name, shape: planar_gradient(name, shape, gradient)
    )
    if out is not None and len(_list_of_arrays("out", out)) != len(results):
        raise ValueError(f"out has {len(out)} arrays, but must have one a level, {len(results)}")
    given = [borrow_gradient(f"out[{i}]", array, results[i]) for i, array in enumerate(out or ())]
    rows = borrow_boxes("boxes", boxes, gradient.array, columns=columns)
    return Call(planner, [gradient, rows, _borrow_levels(levels)], given, results, pack=list)
