"""Average pooling on arrays."""

from collections.abc import Sequence
from typing import Any

from poolkit import _native
from poolkit._arguments import Ints, flag, optional_integer
from poolkit._arrays import borrow
from poolkit._call import Array, Call, borrow_out, operator_for_axes, pooling_gradient_call
from poolkit._windows import Padding, window_options


def _options(count_include_pad: bool, divisor: int | None, *window: Any) -> _native.AvgPool:
    counted = flag("count_include_pad", count_include_pad)
    divisor = optional_integer("divisor_override", divisor)
    return _native.AvgPool(*window_options(*window), counted, divisor)


def _avg_pool_nd(
    axes: int,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    out: Array | None = None,
) -> Call[Array]:
    """The mean of each {axes}-D window. The windows, and their options, are max_pool{axes}d's.

    Args:
        x: [N, C, {spatial}] or [C, {spatial}] of a floating type.
        count_include_pad: Counts padding in the divisor, though never what `ceil_mode` adds.
        divisor_override: Divides every sum by this instead. Not 0.
        out: An array to write into, with any strides.

    Returns:
        The means, in the layout of x unless `out` says otherwise. A window with no cell gives 0.
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    options = _options(count_include_pad, divisor_override, *window)
    return Call(options.plan, [borrow("x", x)], borrow_out(out))


def _avg_pool_nd_backward(
    axes: int,
    grad_output: Array,
    input_shape: Sequence[int],
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    dilation: Ints = 1,
    out: Array | None = None,
) -> Call[Array]:
    """The gradient of avg_pool{axes}d with respect to x, which had `input_shape`.

    The options are those of the forward call. The result has the layout of `grad_output` unless
    `out` says otherwise.
    """
    window = axes, kernel_size, stride, padding, dilation, ceil_mode
    options = _options(count_include_pad, divisor_override, *window)
    inputs = [borrow("grad_output", grad_output)]
    return pooling_gradient_call(options.plan_backward, inputs, input_shape, axes, out)


avg_pool1d = operator_for_axes(1, _avg_pool_nd)
avg_pool2d = operator_for_axes(2, _avg_pool_nd)
avg_pool3d = operator_for_axes(3, _avg_pool_nd)
avg_pool1d_backward = operator_for_axes(1, _avg_pool_nd_backward)
avg_pool2d_backward = operator_for_axes(2, _avg_pool_nd_backward)
avg_pool3d_backward = operator_for_axes(3, _avg_pool_nd_backward)
