"""Max pooling on arrays. The functions for one, two and three axes are made from one definition."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

from poolkit import _native
from poolkit._arguments import Ints, choice, each, flag, integer, integers, per_axis
from poolkit._arrays import borrow
from poolkit._call import Array, Call, borrow_out, gradient_call, operator

Padding: TypeAlias = int | Sequence[Ints] | Literal["valid", "same", "same_lower"]
IndexKind: TypeAlias = Literal["plane", "window", "tensor", "tensor_column_major"]
Definition = TypeVar("Definition", bound=Callable[..., Any])

_PADDINGS = {name: _native.Padding[name] for name in ("valid", "same", "same_lower")}
_GRADIENT_KINDS = {name: _native.IndexKind[name] for name in ("plane", "window")}
_INDEX_KINDS = _GRADIENT_KINDS | {
    name: _native.IndexKind[name] for name in ("tensor", "tensor_column_major")
}


def _before_and_after(name: str, pad: Any) -> tuple[int, int]:
    sides = integers(name, pad)
    if len(sides) not in (1, 2):
        raise ValueError(f"{name} is {pad!r}, but must be an integer or a (before, after) pair")
    return sides[0], sides[-1]


def _options(
    axes: int,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Padding,
    dilation: Ints,
    ceil_mode: bool,
    indices: _native.IndexKind,
) -> _native.MaxPool:
    if isinstance(padding, str):
        rule, pads = choice("padding", padding, _PADDINGS), []
    else:
        rule, pads = _native.Padding.explicit, per_axis("padding", padding, axes, _before_and_after)
    return _native.MaxPool(
        per_axis("kernel_size", kernel_size, axes, integer),
        [] if stride is None else integers("stride", stride),
        [before for before, _ in pads],
        [after for _, after in pads],
        rule,
        integers("dilation", dilation),
        flag("ceil_mode", ceil_mode),
        indices,
    )


class MaxPool(Protocol):
    """The type of max_pool1d, max_pool2d and max_pool3d."""

    @overload
    def __call__(
        self,
        x: Array,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        dilation: Ints = 1,
        ceil_mode: bool = False,
        return_indices: Literal[False] = False,
        *,
        out: Array | None = None,
    ) -> Array: ...

    @overload
    def __call__(
        self,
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
    ) -> Any: ...


class MaxPoolBackward(Protocol):
    """The type of max_pool1d_backward, max_pool2d_backward and max_pool3d_backward."""

    def __call__(
        self,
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
    ) -> Array: ...


def _for_axes(axes: int) -> Callable[[Definition], Definition]:
    """Puts the number of axes into a definition's name and docstring."""

    def rename(function: Definition) -> Definition:
        name = function.__name__.replace("max_pool", f"max_pool{axes}d")
        function.__name__ = function.__qualname__ = name
        spatial = ["L", "H, W", "D, H, W"][axes - 1]
        function.__doc__ = (function.__doc__ or "").format(axes=axes, spatial=spatial)
        return function

    return rename


def _define_forward(axes: int) -> MaxPool:
    @operator
    @_for_axes(axes)
    def max_pool(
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
            x: [N, C, {spatial}] or [C, {spatial}] of a floating type, uint8 or int8.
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
        options = _options(axes, kernel_size, stride, padding, dilation, ceil_mode, indices)
        return Call(options.plan, [borrow("x", x)], borrow_out(out, with_indices=with_indices))

    return max_pool


def _define_backward(axes: int) -> MaxPoolBackward:
    @operator
    @_for_axes(axes)
    def max_pool_backward(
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
        options = _options(axes, kernel_size, stride, padding, dilation, ceil_mode, kind)
        gradient = borrow("grad_output", grad_output)
        shape = each("input_shape", input_shape, integer)
        result = gradient.desc.dense_like("input_shape", shape, len(shape) - axes - 1)
        inputs = [gradient, borrow("indices", indices)]
        return gradient_call(options.plan_backward, inputs, result, out)

    return max_pool_backward


max_pool1d = _define_forward(1)
max_pool2d = _define_forward(2)
max_pool3d = _define_forward(3)
max_pool1d_backward = _define_backward(1)
max_pool2d_backward = _define_backward(2)
max_pool3d_backward = _define_backward(3)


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
    options = _options(3, kernel_size, stride, padding, dilation, ceil_mode, _native.IndexKind.none)
    inputs = [borrow("x", x), borrow("grad_output", grad_output)]
    return Call(options.plan_3d_grad, inputs, borrow_out(out))
