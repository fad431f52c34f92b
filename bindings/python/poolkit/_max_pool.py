"""Max pooling on arrays. The functions for one, two and three axes are made from one definition."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from poolkit import _native
from poolkit._arguments import Ints, choice, flag
from poolkit._arrays import borrow
from poolkit._call import (
    Array,
    Call,
    borrow_out,
    operator,
    operator_for_axes,
    pooling_gradient_call,
)
from poolkit._windows import Padding, window_options

IndexKind: TypeAlias = Literal["plane", "window", "tensor", "tensor_column_major"]

_GRADIENT_KINDS = {name: _native.IndexKind[name] for name in ("plane", "window")}
_INDEX_KINDS = _GRADIENT_KINDS | {
    name: _native.IndexKind[name] for name in ("tensor", "tensor_column_major")
}


def _max_pool_nd(
    axes: int,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    index_kind: IndexKind = "plane",
    out: Array | tuple[Array, Array] | None = None,
) -> Call[Any]:
    """The maximum of each {axes}-D window. NaN propagates, and padding never wins.

    Args:
        x: [N, C, {spatial}] or [C, {spatial}] of a floating type, uint8, int8, int32 or int64.
        kernel_size: One number, or one an axis; so are `stride` and `dilation`.
        stride: `kernel_size` by default.
        padding: One number; one an axis; a (before, after) pair an axis; "valid"; or "same"
            or "same_lower", which put an odd cell last or first.
        ceil_mode: Keeps a last, partial window, unless it starts past the data.
        return_indices: Also gives the position of each window's first maximum or last NaN.
        index_kind: "plane" counts within a channel, as PyTorch does. "window" counts within
            the window, in one byte for up to 255 cells. "tensor" and "tensor_column_major"
            are ONNX's two storage orders.
        out: An array to write into, or with `return_indices` a tuple (values, indices).

    Returns:
        The maxima, in the layout of x unless `out` says otherwise; or those and their indices.
    """
    with_indices = flag("return_indices", return_indices)
    kind = choice("index_kind", index_kind, _INDEX_KINDS)
    indices = kind if with_indices else _native.IndexKind.none
    window = window_options(axes, kernel_size, stride, padding, dilation, ceil_mode)
    options = _native.MaxPool(*window, indices)
    return Call(options.plan, [borrow("x", x)], borrow_out(out, with_indices=with_indices))


def _max_pool_nd_backward(
    axes: int,
    grad_output: Array,
    indices: Any,
    input_shape: Sequence[int],
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    index_kind: Literal["plane", "window"] = "plane",
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of max_pool{axes}d with respect to x, which had `input_shape`.

    `indices` are those that the forward call returned with the same options and `index_kind`.
    The result has the layout of `grad_output` unless `out` says otherwise.
    """
    kind = choice("index_kind", index_kind, _GRADIENT_KINDS)
    window = window_options(axes, kernel_size, stride, padding, dilation, ceil_mode)
    options = _native.MaxPool(*window, kind)
    inputs = [borrow("grad_output", grad_output), borrow("indices", indices)]
    return pooling_gradient_call(options.plan_backward, inputs, input_shape, axes, out)


max_pool1d = operator_for_axes(1, _max_pool_nd)
max_pool2d = operator_for_axes(2, _max_pool_nd)
max_pool3d = operator_for_axes(3, _max_pool_nd)
max_pool1d_backward = operator_for_axes(1, _max_pool_nd_backward)
max_pool2d_backward = operator_for_axes(2, _max_pool_nd_backward)
max_pool3d_backward = operator_for_axes(3, _max_pool_nd_backward)


@operator
def max_pool3d_grad(
    x: Array,
    grad_output: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of max_pool3d from its input: it finds the maxima again and needs no indices.

    The options are those of the forward call. Each window's gradient goes to its first maximum
    alone. The result has the shape of x, and its layout unless `out` says otherwise.
    """
    window = window_options(3, kernel_size, stride, padding, dilation, ceil_mode)
    options = _native.MaxPool(*window, _native.IndexKind.none)
    inputs = [borrow("x", x), borrow("grad_output", grad_output)]
    return Call(options.plan_3d_grad, inputs, borrow_out(out))
