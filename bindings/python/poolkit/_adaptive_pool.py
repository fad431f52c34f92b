"""Average and max pooling of arrays to a given size."""

from collections.abc import Sequence
from typing import Any

from poolkit import _native
from poolkit._arguments import OutputSize, flag, optional_integer, per_axis
from poolkit._arrays import borrow
from poolkit._call import Array, Call, borrow_out, operator_for_axes, pooling_gradient_call


def _sizes(axes: int, output_size: OutputSize) -> list[int | None]:
    return per_axis("output_size", output_size, axes, optional_integer)


def _adaptive_avg_pool_nd(
    axes: int, x: Array, output_size: OutputSize, *, out: Array | None = None
) -> Call[Array]:
    """The mean of each bin. Bin i of an axis is [floor(i * in / out), ceil((i + 1) * in / out)).

    Args:
        x: [N, C, {spatial}] or [C, {spatial}] of a floating type.
        output_size: One number, or one an axis. None keeps an axis, and 1 pools all of it.
        out: An array to write into, with any strides.

    Returns:
        The means, in the layout of x unless `out` says otherwise.
    """
    options = _native.AdaptiveAvgPool(_sizes(axes, output_size), False)
    return Call(options.plan, [borrow("x", x)], borrow_out(out))


def _adaptive_avg_pool_nd_backward(
    axes: int,
    grad_output: Array,
    input_shape: Sequence[int],
    output_size: OutputSize,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of adaptive_avg_pool{axes}d with respect to x, which had `input_shape`.

    The result has the layout of `grad_output` unless `out` says otherwise.
    """
    options = _native.AdaptiveAvgPool(_sizes(axes, output_size), False)
    inputs = [borrow("grad_output", grad_output)]
    return pooling_gradient_call(options.plan_backward, inputs, input_shape, axes, out)


def _adaptive_max_pool_nd(
    axes: int,
    x: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    out: Array | tuple[Array, Array] | None = None,
) -> Call[Any]:
    """The maximum of each bin of adaptive_avg_pool{axes}d. NaN propagates.

    Args:
        x: [N, C, {spatial}] or [C, {spatial}] of a floating type, uint8, int8, int32 or int64.
        output_size: One number, or one an axis. None keeps an axis, and 1 pools all of it.
        return_indices: Also gives the position, within its channel, of each bin's first maximum
            or last NaN.
        out: An array to write into, or with `return_indices` a tuple (values, indices).

    Returns:
        The maxima, in the layout of x unless `out` says otherwise; or those and their indices.
    """
    with_indices = flag("return_indices", return_indices)
    options = _native.AdaptiveMaxPool(_sizes(axes, output_size), with_indices)
    return Call(options.plan, [borrow("x", x)], borrow_out(out, with_indices=with_indices))


def _adaptive_max_pool_nd_backward(
    axes: int,
    grad_output: Array,
    indices: Any,
    input_shape: Sequence[int],
    output_size: OutputSize,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of adaptive_max_pool{axes}d with respect to x, which had `input_shape`.

    `indices` are those that the forward call returned. The result has the layout of `grad_output`
    unless `out` says otherwise.
    """
    options = _native.AdaptiveMaxPool(_sizes(axes, output_size), True)
    inputs = [borrow("grad_output", grad_output), borrow("indices", indices)]
    return pooling_gradient_call(options.plan_backward, inputs, input_shape, axes, out)


adaptive_avg_pool1d = operator_for_axes(1, _adaptive_avg_pool_nd)
adaptive_avg_pool2d = operator_for_axes(2, _adaptive_avg_pool_nd)
adaptive_avg_pool3d = operator_for_axes(3, _adaptive_avg_pool_nd)
adaptive_avg_pool1d_backward = operator_for_axes(1, _adaptive_avg_pool_nd_backward)
adaptive_avg_pool2d_backward = operator_for_axes(2, _adaptive_avg_pool_nd_backward)
adaptive_avg_pool3d_backward = operator_for_axes(3, _adaptive_avg_pool_nd_backward)
adaptive_max_pool1d = operator_for_axes(1, _adaptive_max_pool_nd)
adaptive_max_pool2d = operator_for_axes(2, _adaptive_max_pool_nd)
adaptive_max_pool3d = operator_for_axes(3, _adaptive_max_pool_nd)
adaptive_max_pool1d_backward = operator_for_axes(1, _adaptive_max_pool_nd_backward)
adaptive_max_pool2d_backward = operator_for_axes(2, _adaptive_max_pool_nd_backward)
adaptive_max_pool3d_backward = operator_for_axes(3, _adaptive_max_pool_nd_backward)
