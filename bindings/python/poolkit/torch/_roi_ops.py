"""torch.ops.poolkit's ROI operators."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit import _native
from poolkit.torch import _onnx_regions
from poolkit.torch._linear import Transpose, linear_pair
from poolkit.torch._operator import Operator

_AVERAGE = _native.RoiAlignMode.avg


def empty_bins(input: Tensor, boxes: Tensor, size: Sequence[int], *_: Any) -> Tensor:
    dtype = _onnx_regions.pooled_type(input)
    return input.new_empty(boxes.shape[0], input.shape[1], *size, dtype=dtype)


def _empty_pyramid_bins(
    features: list[Tensor], boxes: Tensor, levels: Any, *options: Any
) -> Tensor:
    return empty_bins(features[0], boxes, *options)


roi_align, roi_align_backward = linear_pair(
    "roi_align(Tensor input, Tensor boxes, int[] output_size, float spatial_scale, "
    "int sampling_ratio, bool aligned)",
    options=lambda size, scale, ratio, aligned: _native.RoiAlign(
        size[0], size[1], scale, ratio, aligned, _AVERAGE
    ),
    empty=empty_bins,
    as_onnx=_onnx_regions.roi_align,
)

multilevel_roi_align, multilevel_roi_align_backward = linear_pair(
    "multilevel_roi_align(Tensor[] features, Tensor boxes, Tensor? levels, int[] output_size, "
    "float[] spatial_scales, int sampling_ratio, bool aligned, float canonical_size, "
    "int canonical_level)",
    options=lambda size, scales, ratio, aligned, side, level: _native.MultilevelRoiAlign(
        size[0], size[1], scales, ratio, aligned, _AVERAGE, side, level
    ),
    empty=_empty_pyramid_bins,
    as_onnx=_onnx_regions.multilevel_roi_align,
)

roi_align_rotated, roi_align_rotated_backward = linear_pair(
    "roi_align_rotated(Tensor input, Tensor boxes, int[] output_size, float spatial_scale, "
    "int sampling_ratio, bool aligned, bool radians, bool clockwise)",
    options=lambda size, *rest: _native.RoiAlignRotated(*size, *rest),
    empty=empty_bins,
    as_onnx=_onnx_regions.roi_align_rotated,
)

multilevel_roi_align_rotated, multilevel_roi_align_rotated_backward = linear_pair(
    "multilevel_roi_align_rotated(Tensor[] features, Tensor boxes, Tensor? levels, "
    "int[] output_size, float[] spatial_scales, int sampling_ratio, bool aligned, bool radians, "
    "bool clockwise, float canonical_size, int canonical_level)",
    options=lambda size, *rest: _native.MultilevelRoiAlignRotated(*size, *rest),
    empty=_empty_pyramid_bins,
    as_onnx=_onnx_regions.multilevel_roi_align_rotated,
)

roi_align3d, roi_align3d_backward = linear_pair(
    "roi_align3d(Tensor input, Tensor boxes, int[] output_size, float[] spatial_scale, "
    "int sampling_ratio, bool aligned)",
    options=lambda size, scale, *rest: _native.RoiAlign3d(*size, *scale, *rest),
    empty=empty_bins,
    as_onnx=_onnx_regions.roi_align3d,
)

_POOL_OPTIONS = "int[] output_size, float spatial_scale"


def _pool(size: Sequence[int], scale: float, with_indices: bool = True) -> _native.RoiPool:
    return _native.RoiPool(size[0], size[1], scale, scale, with_indices)


def _empty_bins_and_indices(*arguments: Any) -> tuple[Tensor, Tensor]:
    bins = empty_bins(*arguments)
    return bins, torch.empty_like(bins, dtype=torch.int32)  # As torchvision's are.


def _pick_maxima(input: Tensor, boxes: Tensor, indices: Tensor, *_: Any) -> Tensor:
    # A GPU does not refuse a bad batch index; it gives that row the index -1.
    images = boxes[:, 0].long().clamp(0, input.shape[0] - 1).view(-1, 1, 1, 1)
    channels = torch.arange(input.shape[1], device=input.device).view(-1, 1, 1)
    return input.flatten(2)[images, channels, indices.long()].masked_fill(indices < 0, 0)


roi_pool = Operator(
    f"roi_pool(Tensor input, Tensor boxes, {_POOL_OPTIONS}) -> Tensor",
    planner=lambda size, scale: _pool(size, scale, with_indices=False).plan,
    empty=empty_bins,
    when_training=lambda *arguments: roi_pool_with_indices(*arguments)[0],
    as_onnx=_onnx_regions.roi_pool,
)

roi_pool_with_indices: Operator = Operator(
    f"roi_pool_with_indices(Tensor input, Tensor boxes, {_POOL_OPTIONS}) -> (Tensor, Tensor)",
    planner=lambda *options: _pool(*options).plan,
    empty=_empty_bins_and_indices,
    derivative=lambda results, input, boxes, *options: roi_pool_backward.derivative_at(
        input, boxes, results[1], *options
    ),
)

roi_pool_backward: Transpose = Transpose(
    "roi_pool_backward",
    f"Tensor boxes, Tensor indices, {_POOL_OPTIONS}",
    linear=_pick_maxima,
    planner=lambda *options: _pool(*options).plan_backward,
)
