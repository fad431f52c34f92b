"""The ROI operators as ONNX nodes: standard ones where ONNX has them, and else the provider's."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit.torch._onnx_nodes import cast, exactly, needed_opsets, node, widened


def pooled_type(input: Tensor) -> torch.dtype:
    return torch.float32 if input.dtype == torch.uint8 else input.dtype


def _scaled_rows(
    input: Tensor, boxes: Tensor, scales: Sequence[float], axes: int = 2
) -> tuple[Tensor, list[float]]:
    """The boxes in the type that the kernels compute in, and the scales that remain for a node.

    An attribute has only float32's precision, so float64 boxes are scaled here. After its batch
    index a row has two points or sizes of `axes` numbers, x first, and then perhaps an angle.
    """
    rows = widened(boxes, input)
    if rows.dtype == torch.float32:
        return rows, [float(scale) for scale in scales]
    factors = torch.cat([exactly(scale, rows) for scale in reversed(scales)])
    end = 1 + 2 * axes
    scaled = rows[:, 1:end] * (factors if len(scales) == 1 else factors.repeat(2))
    return torch.cat([rows[:, :1], scaled, rows[:, end:]], 1), [1.0] * len(scales)


def _pyramid(
    pool: Callable[[Tensor, Tensor, float], Tensor],
    area_of: Callable[[Tensor], Tensor],
    features: list[Tensor],
    boxes: Tensor,
    levels: Tensor | None,
    size: Sequence[int],
    scales: Sequence[float],
    rule: Sequence[Any],
) -> Tensor:
    """One pool(map, its boxes, its scale) a level."""
    boxes = widened(boxes, features[0])
    if levels is None:
        canonical_size, canonical_level = rule
        area = area_of(boxes).double()
        sides = [math.ldexp(canonical_size, -canonical_level) / scale for scale in scales[1:]]
        squares = [-math.inf, *(side * side for side in sides)]
        least_areas = torch.cat([exactly(square, area) for square in squares])
        # A NaN box gets a level too, where it fails the run.
        levels = (~(area[:, None] < least_areas)).long().sum(1) - 1
    result = boxes.new_zeros(boxes.shape[0], features[0].shape[1], *size)
    for level, (feature, scale) in enumerate(zip(features, scales, strict=True)):
        rows = (levels == level).nonzero()[:, 0]
        pooled = pool(feature, boxes.index_select(0, rows), scale)
        result = result.index_put((rows,), cast(pooled, result.dtype))
    return cast(result, pooled_type(features[0]))


# Standard nodes, whose features and boxes share a type


def _roi_align(
    opsets: dict[str, int],
    input: Tensor,
    boxes: Tensor,
    size: Sequence[int],
    scale: float,
    ratio: int,
    aligned: bool,
) -> Tensor:
    rows, [scale] = _scaled_rows(input, boxes, [scale])
    attributes = {
        "output_height": size[0],
        "output_width": size[1],
        "spatial_scale": scale,
        "sampling_ratio": max(ratio, 0),
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
    }
    return node(
        "RoiAlign",
        [widened(input, input), rows[:, 1:], rows[:, 0].long()],
        attributes,
        [boxes.shape[0], input.shape[1], *size],
        [rows.dtype],
        needed_opsets(opsets | ({"aligned=True": 16} if aligned else {}), input, boxes),
        defaults_before_16=["coordinate_transformation_mode"],
    )[0]


def roi_align(input: Tensor, *arguments: Any) -> Tensor:
    return cast(_roi_align({"roi_align": 10}, input, *arguments), pooled_type(input))


def multilevel_roi_align(
    features: list[Tensor],
    boxes: Tensor,
    levels: Tensor | None,
    size: Sequence[int],
    scales: Sequence[float],
    ratio: int,
    aligned: bool,
    *rule: Any,
) -> Tensor:
    opsets = needed_opsets({"a pyramid": 11}, boxes)

    def pool(input: Tensor, rows: Tensor, scale: float) -> Tensor:
        return _roi_align(opsets, input, rows, size, scale, ratio, aligned)

    def area_of(rows: Tensor) -> Tensor:
        return (rows[:, 3] - rows[:, 1]) * (rows[:, 4] - rows[:, 2])

    return _pyramid(pool, area_of, features, boxes, levels, size, scales, rule)


def roi_pool(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Tensor:
    if input.dtype == torch.float64:
        warnings.warn(
            "ONNX Runtime has no MaxRoiPool for float64, so this model needs poolkit's provider",
            stacklevel=1,
        )
    rows, [scale] = _scaled_rows(input, boxes, [scale])
    [pooled] = node(
        "MaxRoiPool",
        [widened(input, input), rows],
        {"pooled_shape": list(size), "spatial_scale": scale},
        [boxes.shape[0], input.shape[1], *size],
        [rows.dtype],
        needed_opsets({"roi_pool": 1}, input, boxes),
    )
    return cast(pooled, input.dtype)


# The provider's nodes, which take features of any floating type


def _own_node(
    name: str,
    input: Tensor,
    rows: Tensor,
    size: Sequence[int],
    attributes: Mapping[str, Any],
    opsets: Mapping[str, int],
) -> Tensor:
    shape = [rows.shape[0], input.shape[1], *size]
    attributes = {"output_size": list(size), **attributes}
    input = cast(input, pooled_type(input))
    return node(f"ai.poolkit::{name}", [input, rows], attributes, shape, [input.dtype], opsets)[0]


def _rotated(
    opsets: dict[str, int],
    input: Tensor,
    boxes: Tensor,
    size: Sequence[int],
    scale: float,
    *sampling: int,
) -> Tensor:
    rows, [scale] = _scaled_rows(input, boxes, [scale])
    names = "sampling_ratio", "aligned", "radians", "clockwise"
    attributes = {"spatial_scale": scale, **dict(zip(names, map(int, sampling), strict=True))}
    opsets = needed_opsets(opsets, input, boxes)
    return _own_node("RoiAlignRotated", input, rows, size, attributes, opsets)


def roi_align_rotated(*arguments: Any) -> Tensor:
    return _rotated({"roi_align_rotated": 1}, *arguments)


def multilevel_roi_align_rotated(
    features: list[Tensor],
    boxes: Tensor,
    levels: Tensor | None,
    size: Sequence[int],
    scales: Sequence[float],
    *options: Any,
) -> Tensor:
    sampling, rule = options[:-2], options[-2:]
    opsets = needed_opsets({"a pyramid": 11}, boxes)

    def pool(input: Tensor, rows: Tensor, scale: float) -> Tensor:
        return _rotated(opsets, input, rows, size, scale, *sampling)

    def area_of(rows: Tensor) -> Tensor:
        return rows[:, 3] * rows[:, 4]

    return _pyramid(pool, area_of, features, boxes, levels, size, scales, rule)


def roi_align3d(
    input: Tensor,
    boxes: Tensor,
    size: Sequence[int],
    scales: Sequence[float],
    ratio: int,
    aligned: bool,
) -> Tensor:
    rows, scales = _scaled_rows(input, boxes, scales, axes=3)
    attributes = {f"spatial_scale_{axis}": scale for axis, scale in zip("dhw", scales, strict=True)}
    attributes |= {"sampling_ratio": ratio, "aligned": int(aligned)}
    opsets = needed_opsets({"roi_align3d": 1}, input, boxes)
    return _own_node("RoiAlign3d", input, rows, size, attributes, opsets)
