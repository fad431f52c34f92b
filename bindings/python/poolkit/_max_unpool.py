"""Max unpooling on arrays."""

from typing import Any

from poolkit import _native
from poolkit._arguments import Ints, integer, integers, is_sequence, per_axis
from poolkit._arrays import borrow
from poolkit._call import Array, Call, borrow_out, operator_for_axes


def _max_unpool_nd(
    axes: int,
    x: Array,
    indices: Any,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
    *,
    out: Array | None = None,
) -> Call[Array]:
    """Puts each element where its index says, among zeros. Of equal indices the last wins.

    Args:
        x: [N, C, {spatial}] or [C, {spatial}], of any type that max_pool{axes}d takes.
        indices: int64 or int32, of the shape of x. They count within a channel of the result.
        kernel_size: That of the pooling. With `stride` and `padding`, it gives the default size,
            (in - 1) * stride + kernel_size - 2 * padding.
        output_size: One number, one an axis, or the whole shape of what was pooled. Pass it if the
            pooling may have dropped cells: with the default, indices would name other cells.
        out: An array to write into, with any strides.

    Returns:
        An array in the layout of x, unless `out` says otherwise.
    """
    size = [] if output_size is None else integers("output_size", output_size)
    options = _native.MaxUnpool(
        per_axis("kernel_size", kernel_size, axes, integer),
        [] if stride is None else integers("stride", stride),
        per_axis("padding", padding, axes, integer),
        size if is_sequence(output_size) else size * axes,
    )
    return Call(options.plan, [borrow("x", x), borrow("indices", indices)], borrow_out(out))


def _max_unpool_nd_backward(
    axes: int, grad_output: Array, indices: Any, *, out: Array | None = None
) -> Call[Array]:
    """The gradient of max_unpool{axes}d with respect to x. Of equal indices only the last gets one.

    The result has the shape of `indices`, and their layout unless `out` says otherwise.
    """
    gradient = borrow("grad_output", grad_output)
    # A size that the library takes, so that it blames grad_output for too few axes or cells.
    size = [max(extent, 1) for extent in [1] * axes + gradient.desc.shape][-axes:]
    options = _native.MaxUnpool([1] * axes, [], [], size)
    return Call(options.plan_backward, [gradient, borrow("indices", indices)], borrow_out(out))


max_unpool1d = operator_for_axes(1, _max_unpool_nd)
max_unpool2d = operator_for_axes(2, _max_unpool_nd)
max_unpool3d = operator_for_axes(3, _max_unpool_nd)
max_unpool1d_backward = operator_for_axes(1, _max_unpool_nd_backward)
max_unpool2d_backward = operator_for_axes(2, _max_unpool_nd_backward)
max_unpool3d_backward = operator_for_axes(3, _max_unpool_nd_backward)
