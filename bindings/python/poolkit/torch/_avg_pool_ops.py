"""torch.ops.poolkit's average pooling. The length of kernel_size is the number of spatial axes."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from poolkit import _native
from poolkit.torch import _onnx_bins
from poolkit.torch._linear import linear_pair
from poolkit.torch._windows import Window, empty_windows


def _options(
    kernel_size: Sequence[int], stride: Sequence[int], padding: Sequence[int], *rest: Any
) -> _native.AvgPool:
    return _native.AvgPool(kernel_size, stride, padding, (), _native.Padding.explicit, (), *rest)


def _empty(input: Tensor, *options: Any) -> Tensor:
    kernel_size, stride, padding, ceil_mode = options[:4]
    window = Window(kernel_size, stride, padding, [1] * len(kernel_size), ceil_mode)
    return empty_windows(_options(*options).plan, input, window)[0]


def _stock(input: Tensor, *options: Any) -> Any:
    pool = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[len(options[0]) - 1]
    has_divisor = options[-1] is not None  # avg_pool1d has no such parameter.
    return pool(input, *(options if has_divisor else options[:-1]))


avg_pool, avg_pool_backward = linear_pair(
    "avg_pool(Tensor input, int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, "
    "bool count_include_pad, int? divisor_override)",
    options=_options,
    empty=_empty,
    as_onnx=_onnx_bins.avg_pool,
    stock=_stock,
    densify=True,
)
