"""torch.ops.poolkit's adaptive pooling. The length of output_size is the number of spatial axes."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from poolkit import _native
from poolkit.torch import _onnx_bins
from poolkit.torch._linear import Transpose, linear_pair
from poolkit.torch._operator import Operator
from poolkit.torch._windows import empty_pooled, pick_cells

_SIZE = "SymInt[] output_size"


def _stock(name: str, input: Tensor, size: Sequence[int], *rest: Any) -> Any:
    return getattr(F, f"{name}{len(size)}d")(input, size, *rest)


adaptive_avg_pool, adaptive_avg_pool_backward = linear_pair(
    f"adaptive_avg_pool(Tensor input, {_SIZE})",
    options=lambda size: _native.AdaptiveAvgPool(size, False),
    empty=empty_pooled,
    as_onnx=_onnx_bins.adaptive_avg_pool,
    stock=lambda input, size: _stock("adaptive_avg_pool", input, size),
    densify=True,
)

adaptive_max_pool: Operator = Operator(
    f"adaptive_max_pool(Tensor input, {_SIZE}) -> Tensor",
    planner=lambda size: _native.AdaptiveMaxPool(size, False).plan,
    empty=empty_pooled,
    when_training=lambda input, size: adaptive_max_pool_with_indices(input, size)[0],
    as_onnx=_onnx_bins.adaptive_max_pool,
    stock=lambda input, size: _stock("adaptive_max_pool", input, size),
    densify=True,
)

adaptive_max_pool_with_indices: Operator = Operator(
    f"adaptive_max_pool_with_indices(Tensor input, {_SIZE}) -> (Tensor, Tensor)",
    planner=lambda size: _native.AdaptiveMaxPool(size, True).plan,
    empty=lambda input, size: (empty_pooled(input, size), empty_pooled(input, size, torch.int64)),
    derivative=lambda results, input, size: adaptive_max_pool_backward.derivative_at(
        input, results[1], size
    ),
    as_onnx=_onnx_bins.adaptive_max_pool_with_indices,
    stock=lambda input, size: _stock("adaptive_max_pool", input, size, True),
    densify=True,
)

adaptive_max_pool_backward: Transpose = Transpose(
    "adaptive_max_pool_backward",
    f"Tensor indices, {_SIZE}",
    linear=lambda input, indices, size: pick_cells(input, indices, len(size)),
    planner=lambda size: _native.AdaptiveMaxPool(size, True).plan_backward,
)
