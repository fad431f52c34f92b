"""Writes ONNX nodes through either of PyTorch's exporters: TorchScript's or torch.export's."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.onnx
from torch import Tensor


class _Traced(torch.autograd.Function):
    """Gives a trace the results of compute(), and its model those of write(graph, *inputs)."""

    @staticmethod
    def forward(ctx: Any, compute: Any, write: Any, *inputs: Tensor) -> Any:
        return compute()

    @staticmethod
    def symbolic(graph: Any, compute: Any, write: Any, *inputs: Any) -> Any:
        return write(graph, *inputs)


_traced: Callable[..., Any] = _Traced.apply


def _constant(argument: Any) -> Any:
    """A trace holds sizes in tensors of no axes, which no operand is."""
    if isinstance(argument, list):
        return [_constant(entry) for entry in argument]
    return argument.item() if isinstance(argument, Tensor) and argument.dim() == 0 else argument


def _is_static(value: Any) -> bool:
    """Whether a value of the model comes from nothing but constants and static extents."""
    source = value.node()
    parts = [one.node() for one in source.inputs()]
    if [one.kind() for one in (source, *parts)] == [
        "onnx::Gather",
        "onnx::Shape",
        "onnx::Constant",
    ]:
        extents = parts[0].input().type().varyingSizes()
        return extents is not None and extents[int(parts[1].t("value"))] is not None
    return source.kind() != "prim::Param" and all(map(_is_static, source.inputs()))


def _trace(as_onnx: Callable[..., Any], operator: Any, given: Sequence[Any]) -> Any:
    sizes_may_vary = "SymInt" in str(operator._schema)
    entries = [entry for one in given for entry in (one if isinstance(one, list) else [one])]
    tensors = [entry for entry in entries if isinstance(entry, Tensor)]
    arguments = [_constant(argument) for argument in given]
    operator(*arguments)
    results = as_onnx(*(given if sizes_may_vary else arguments))
    outputs = [results] if isinstance(results, Tensor) else results

    def write(graph: Any, *values: Any) -> Any:
        for tensor, value in zip(tensors, values[len(outputs) :], strict=True):
            is_size = tensor.dim() == 0 and not tensor.is_floating_point()
            if is_size and not sizes_may_vary and not _is_static(value):
                raise torch.onnx.errors.OnnxExporterError(
                    f"a size given to {operator} depends on a dynamic axis, but ONNX's pooling "
                    "nodes take only constant sizes; pass int(size) if it never changes"
                )
        return values[0] if isinstance(results, Tensor) else values[: len(outputs)]

    # The code that follows may branch on the values, and a trace keeps one branch.
    return _traced(lambda: operator(*arguments), write, *outputs, *tensors)


def exported(
    as_onnx: Callable[..., Any], operator: Callable[..., Any], fake: Callable[..., Any]
) -> Callable[..., Any]:
    """`as_onnx`, which then refuses what the operator refuses and has its values in a trace."""

    def export(*arguments: Any) -> Any:
        if torch.jit.is_tracing():
            return _trace(as_onnx, operator, arguments)
        fake(*arguments)
        return as_onnx(*arguments)

    return export


def needed_opsets(features: dict[str, int], *tensors: Tensor) -> dict[str, int]:
    has_bfloat16 = any(tensor.dtype == torch.bfloat16 for tensor in tensors)
    return features | ({"bfloat16": 13} if has_bfloat16 else {})


def widened(tensor: Tensor, like: Tensor) -> Tensor:
    """In a type that holds all of `like`'s, and that every runtime pools."""
    dtype = torch.float64 if like.dtype in (torch.float64, torch.int32) else torch.float32
    return cast(tensor, dtype)


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def exactly(value: float, like: Tensor) -> Tensor:
    """Of shape [1]. Exporters round scalars to float32, and a program cannot gain a tensor."""
    if like.dtype != torch.float64 or not math.isfinite(value):
        return like.new_full((1,), value)
    fraction, exponent = math.frexp(value)
    result = like.new_full((1,), int(math.ldexp(fraction, 53)), dtype=torch.int64).double()
    exponent -= 53
    while exponent != 0:
        step = max(-100, min(exponent, 100))
        result, exponent = result * 2.0**step, exponent - step
    return result


def if_static(
    sizes: Sequence[Any], special: Callable[[list[int]], Any], general: Callable[[], Any]
) -> Any:
    """The tensors of special(sizes), unless it gives None or a size depends on a dynamic axis."""
    if not torch.jit.is_tracing():
        return (all(type(size) is int for size in sizes) and special(list(sizes))) or general()
    # A trace learns which axes are dynamic only when it is written, and then drops the other form.
    own, usual = special([int(size) for size in sizes]), general()
    if own is None:
        return usual

    def write(graph: Any, *values: Any) -> Any:
        count = len(own)
        return (
            values[:count] if all(map(_is_static, values[2 * count :])) else values[count:][:count]
        )

    traced_sizes = [size for size in sizes if isinstance(size, Tensor)]
    return _traced(lambda: tuple(map(torch.clone, usual)), write, *own, *usual, *traced_sizes)


def node(
    name: str,
    inputs: Sequence[Tensor],
    attributes: Mapping[str, Any],
    shape: Sequence[int],
    dtypes: Sequence[torch.dtype],
    opsets: Mapping[str, int],
    defaults_before_16: Sequence[str] = (),
) -> Sequence[Tensor]:
    """A node whose outputs share a shape.

    Args:
        name: Of a standard operator, or "<domain>::<operator>" for one of a domain's version 1.
        opsets: The first opset that has each feature in use. torch.export's exporter needs no
            check: it writes opset 18 or later, and keeps that if it cannot convert the model.
        defaults_before_16: Attributes that earlier opsets lack, and do not need.
    """
    is_standard = "::" not in name
    if not torch.jit.is_tracing():
        shapes, version = [shape] * len(dtypes), None if is_standard else 1
        return torch.onnx.ops.symbolic_multi_out(
            name, inputs, dict(attributes), dtypes=dtypes, shapes=shapes, version=version
        )

    def write(graph: Any, *values: Any) -> Any:
        feature = max(opsets, key=opsets.__getitem__)
        if graph.opset < opsets[feature]:
            raise torch.onnx.errors.OnnxExporterError(
                f"opset_version is {graph.opset}, but {feature} needs opset {opsets[feature]}"
            )
        suffixes = {float: "f", int: "i", list: "i", str: "s"}
        typed = {
            f"{key}_{suffixes[type(value)]}": value
            for key, value in attributes.items()
            if graph.opset >= 16 or key not in defaults_before_16
        }
        written = graph.op(name, *values[: len(inputs)], outputs=len(dtypes), **typed)
        if not is_standard:  # The exporter cannot infer its type, and the nodes after it need that.
            is_static = map(_is_static, values[len(inputs) :])
            known = [
                None if isinstance(given, Tensor) and not next(is_static) else size
                for given, size in zip(shape, sizes, strict=True)
            ]
            written.setType(values[0].type().with_dtype(dtypes[0]).with_sizes(known))
        return written

    sizes, device = [int(size) for size in shape], inputs[0].device
    outputs: Sequence[Tensor] = _traced(
        lambda: tuple(torch.zeros(sizes, dtype=dtype, device=device) for dtype in dtypes),
        write,
        *inputs,
        *(size for size in shape if isinstance(size, Tensor)),
    )
    return outputs
