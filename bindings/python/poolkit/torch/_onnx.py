"""The operators as standard ONNX nodes, for both of PyTorch's exporters. They need opset 16."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.onnx
from torch import Tensor


class _TracedNode(torch.autograd.Function):
    """A node for the TorchScript exporter, whose trace needs only the result's shape."""

    @staticmethod
    def forward(ctx: Any, name: str, attributes: Any, size: Any, *inputs: Tensor) -> Tensor:
        features, boxes = inputs[:2]
        return features.new_zeros(boxes.shape[0], features.shape[1], *size)

    @staticmethod
    def symbolic(graph: Any, name: str, attributes: Any, size: Any, *inputs: Any) -> Any:
        suffixes = {float: "f", int: "i", list: "i", str: "s"}
        typed = {f"{key}_{suffixes[type(value)]}": value for key, value in attributes.items()}
        return graph.op(name, *inputs, **typed)


def _roi_node(name: str, inputs: list[Tensor], size: Sequence[int], **attributes: Any) -> Tensor:
    if torch.jit.is_tracing():
        traced: Tensor = _TracedNode.apply(name, attributes, size, *inputs)  # type: ignore[no-untyped-call]
        return traced
    features, boxes = inputs[:2]
    shape = [boxes.shape[0], features.shape[1], *size]
    return torch.onnx.ops.symbolic(name, inputs, attributes, dtype=features.dtype, shape=shape)


def roi_align(
    input: Tensor, boxes: Tensor, size: Sequence[int], scale: float, ratio: int, aligned: bool
) -> Tensor:
    return _roi_node(
        "RoiAlign",
        [input, boxes[:, 1:].to(input.dtype), boxes[:, 0].long()],
        size,
        output_height=size[0],
        output_width=size[1],
        spatial_scale=float(scale),
        sampling_ratio=max(ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


def multilevel_roi_align(
    features: list[Tensor],
    boxes: Tensor,
    levels: Tensor | None,
    size: Sequence[int],
    scales: Sequence[float],
    ratio: int,
    aligned: bool,
    canonical_size: float,
    canonical_level: int,
) -> Tensor:
    if levels is None:
        area = (boxes[:, 3] - boxes[:, 1]) * (boxes[:, 4] - boxes[:, 2])
        levels = torch.zeros_like(area, dtype=torch.int64)
        for scale in scales[1:]:
            levels = levels + (area >= (canonical_size / 2**canonical_level / scale) ** 2).long()
    result = features[0].new_zeros(boxes.shape[0], features[0].shape[1], *size)
    for level, (feature, scale) in enumerate(zip(features, scales, strict=True)):
        rows = (levels == level).nonzero()[:, 0]
        pooled = roi_align(feature, boxes.index_select(0, rows), size, scale, ratio, aligned)
        result = result.index_put((rows,), pooled)
    return result


def roi_pool(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Tensor:
    inputs = [input, boxes.to(input.dtype)]
    return _roi_node("MaxRoiPool", inputs, size, pooled_shape=list(size), spatial_scale=scale)


def max_pool(input: Tensor, kernel_size: Sequence[int], *window: Any) -> Any:
    return getattr(torch, f"max_pool{len(kernel_size)}d")(input, kernel_size, *window)


def max_pool_with_indices(input: Tensor, in_window: bool, kernel_size: Any, *window: Any) -> Any:
    pool = getattr(torch.nn.functional, f"max_pool{len(kernel_size)}d")
    return pool(input, kernel_size, *window, return_indices=True)
