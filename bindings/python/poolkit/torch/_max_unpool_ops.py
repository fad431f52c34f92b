"""torch.ops.poolkit's unpooling. The length of output_size is the number of spatial axes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from poolkit import _native
from poolkit.torch import _onnx_bins
from poolkit.torch._linear import linear_pair
from poolkit.torch._windows import empty_pooled


def _stock(input: Tensor, indices: Tensor, size: Sequence[int]) -> Tensor:
    """On planes as columns, since torch.nn.functional's forms need the pooling's window."""
    columns = [tensor.flatten(-len(size)).unsqueeze(-1) for tensor in (input, indices.long())]
    unpooled: Tensor = torch.ops.aten.max_unpool2d(*columns, [math.prod(list(size)), 1])
    return unpooled.view(*input.shape[: -len(size)], *size)


max_unpool, max_unpool_backward = linear_pair(
    "max_unpool(Tensor input, Tensor indices, SymInt[] output_size)",
    options=lambda size: _native.MaxUnpool([1] * len(size), (), (), size),
    empty=lambda input, indices, size: empty_pooled(input, size),
    as_onnx=_onnx_bins.max_unpool,
    stock=_stock,
    densify=True,
)
