"""Turns the forms of an argument into what a schema takes, and keeps what a tracer must follow.

torch.fx records a function wrapped here only if it is called through the module: _forms.sizes().
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
import torch.fx
from torch import Tensor

from poolkit._arguments import Ints, OutputSize, Reals, each, integer, is_sequence, per_axis
from poolkit._tensors import joiner_on
from poolkit.torch._errors import BadType, BadValue, raising_runtime_errors

#: Rows that start with a batch index, as a tensor or a list; or without it, one tensor an image.
Boxes: TypeAlias = Tensor | Sequence[Any]


@raising_runtime_errors
def scalar(name: str, value: Any, kind: type) -> Any:
    """`value` as an int, float or bool, unless a tracer is computing it."""
    if isinstance(value, torch.fx.Proxy):
        return value
    if isinstance(value, Tensor) and torch.jit.is_tracing():  # Where sizes are tensors.
        return value
    return integer(name, value) if kind is int else kind(value)


def _integer(name: str, value: Any) -> Any:
    return scalar(name, value, int)


def _real(name: str, value: Any) -> Any:
    return scalar(name, value, float)


@torch.fx.wrap
def sizes(name: str, value: Ints, axes: int) -> list[int]:
    # The usual forms come first, for speed.
    if type(value) is int:
        return [value] * axes
    if type(value) in (tuple, list) and [*map(type, value)] == [int] * axes:  # type: ignore[arg-type]
        return list(value)  # type: ignore[arg-type]
    return _per_axis(name, value, axes, _integer)


_per_axis = raising_runtime_errors(per_axis)


@torch.fx.wrap
@raising_runtime_errors
def reals(name: str, values: Sequence[float]) -> list[float]:
    return each(name, values, _real)


@torch.fx.wrap
def scales(name: str, value: Reals, axes: int) -> list[float]:
    return [value] * axes if type(value) is float else _per_axis(name, value, axes, _real)


def window(
    axes: int, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil: bool
) -> tuple[list[int], list[int], list[int], list[int], bool]:
    kernel = sizes("kernel_size", kernel_size, axes)
    default_stride = stride is None or (isinstance(stride, list | tuple) and len(stride) == 0)
    return (
        kernel,
        kernel if stride is None or default_stride else sizes("stride", stride, axes),
        sizes("padding", padding, axes),
        sizes("dilation", dilation, axes),
        ceil,
    )


def _extent(name: str, value: Any) -> Any:
    # torch.compile shows a symbol as an int.
    return value if type(value) in (int, torch.SymInt) else _integer(name, value)


def _extent_or_none(name: str, value: Any) -> Any:
    return None if value is None else _extent(name, value)


def _spatial_shape(input: Tensor, axes: int) -> Sequence[int]:
    if input.dim() not in (axes + 1, axes + 2):
        raise BadValue(
            f"input has shape {list(input.shape)}, but must have {axes + 1} or {axes + 2} axes"
        )
    return input.shape[-axes:]


@torch.fx.wrap
def adaptive_size(input: Tensor, output_size: OutputSize, axes: int) -> list[int]:
    """With the input's extent for each None. Sizes that are symbols stay so."""
    if type(output_size) is int:
        return [output_size] * axes
    given = _per_axis("output_size", output_size, axes, _extent_or_none)
    kept = _spatial_shape(input, axes)
    return [kept[i] if size is None else size for i, size in enumerate(given)]


@torch.fx.wrap
def unpooled_size(
    input: Tensor, kernel: list[int], stride: list[int], padding: list[int], output_size: Any
) -> list[int]:
    """The library's choice of spatial sizes, restated for sizes that are symbols."""
    axes = len(kernel)
    if output_size is None:
        extents = enumerate(_spatial_shape(input, axes))
        return [(extent - 1) * stride[i] + kernel[i] - 2 * padding[i] for i, extent in extents]
    if is_sequence(output_size) and len(output_size) in (input.dim(), axes + 2):
        output_size = output_size[-axes:]
    return _per_axis("output_size", output_size, axes, _extent)


@torch.fx.wrap
def rows(boxes: Boxes, features: Tensor, columns: int = 5) -> Tensor:
    """Boxes of any form as one tensor, on the device of `features` unless they are tensors."""
    return boxes if isinstance(boxes, Tensor) else _joined(boxes, features, columns)


@raising_runtime_errors
def _joined(boxes: Any, features: Tensor, columns: int) -> Tensor:
    joiner = joiner_on(features.device)
    if isinstance(boxes, list | tuple):
        return joiner.rows("boxes", boxes, columns)  # type: ignore[no-any-return]
    if hasattr(boxes, "__dlpack__"):
        return joiner.convert("boxes", boxes, columns)  # type: ignore[no-any-return]
    raise BadType(f"boxes is of type {type(boxes).__name__}, but must be a tensor or a list")


def widened_by_autocast(input: Tensor) -> Tensor:
    """CPU autocast runs unpooling and most 3-D pools in float32. Later layers may rely on it."""
    narrow = torch.is_autocast_enabled("cpu") and input.dtype in (torch.float16, torch.bfloat16)
    return input.float() if narrow and input.is_cpu else input
