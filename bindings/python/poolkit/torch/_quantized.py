"""Quantized tensors as their integers, without a copy: a maximum of those keeps scale and zero."""

import torch
from torch import Tensor

# By name, since PyTorch means to remove these types.
_INTEGERS = {"torch.quint8": torch.uint8, "torch.qint8": torch.int8, "torch.qint32": torch.int32}


def integers_like(tensor: Tensor) -> Tensor:
    """Its stand-in for planning. The job then runs on `tensor` itself."""
    dtype = _INTEGERS.get(str(tensor.dtype))
    return tensor.new_empty_strided(tensor.shape, tensor.stride(), dtype=dtype) if dtype else tensor


def quantized_like(model: Tensor, integers: Tensor) -> Tensor:
    empty = torch._empty_affine_quantized(
        [0], scale=model.q_scale(), zero_point=model.q_zero_point(), dtype=model.dtype, device="cpu"
    )
    return empty.set_(integers.untyped_storage(), 0, integers.shape, integers.stride())
