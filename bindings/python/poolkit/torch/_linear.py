"""Linear operators and their transposes, which together give derivatives of every order."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from poolkit._call import Planner
from poolkit.torch._dispatcher import Derivative, as_tuple, is_channels_last
from poolkit.torch._job import empty_like
from poolkit.torch._operator import Operator


class Transpose(Operator):
    """name(grad, input_shape, channels_last, *rest): the transpose of linear(input, *rest).

    Args:
        rest: Their part of the schema: tensors first, and among the options a list with one entry
            a spatial axis before any other list.
        planner: planner(*options) gives a plan method of _native.
        of_list: `input` is a list. A schema has no list of lists, so the shapes are joined.
    """

    def __init__(
        self,
        name: str,
        rest: str,
        *,
        linear: Callable[..., Any],
        planner: Callable[..., Planner],
        of_list: bool = False,
    ) -> None:
        shape, result = ("input_shapes", "Tensor[]") if of_list else ("input_shape", "Tensor")
        super().__init__(
            f"{name}(Tensor grad, SymInt[] {shape}, bool channels_last, {rest}) -> {result}",
            planner=lambda shape, channels_last, *options: planner(*options),
            empty=_empty_gradients if of_list else _empty_gradient,
            derivative=lambda _, grad, *rest: self.derivative_for(*rest).transposed(),
        )
        self._linear = linear

    def derivative_at(self, input: Tensor | list[Tensor], *rest: Any) -> Derivative:
        maps = as_tuple(input)
        axes = next(len(option) for option in rest if isinstance(option, list))
        shapes = [size for one in maps for size in one.shape]
        return self.derivative_for(shapes, is_channels_last(maps[0], axes), *rest)

    def derivative_for(self, shapes: Any, channels_last: bool, *rest: Any) -> Derivative:
        """Of the linear operator, at any input of this shape and layout."""
        saved, options = rest[: len(self._tensors) - 1], rest[len(self._tensors) - 1 :]
        return Derivative(
            lambda tangent, *saved: self._linear(tangent, *saved, *options),
            lambda grad, *saved: self(grad, shapes, channels_last, *saved, *options),
            saved,
        )

    def _fake(self, *arguments: Any) -> Any:
        return self._empty(*arguments)  # Its plan starts from these, so it cannot come first.


def _empty_gradient(grad: Tensor, shape: Sequence[int], channels_last: bool, *_: Any) -> Tensor:
    return empty_like(grad, shape, channels_last)


def _empty_gradients(grad: Tensor, shapes: Sequence[int], last: bool, *_: Any) -> list[Tensor]:
    rank = grad.dim()
    return [empty_like(grad, shapes[i : i + rank], last) for i in range(0, len(shapes), rank)]


def linear_pair(
    signature: str, *, options: Callable[..., Any], **rest_of_operator: Any
) -> tuple[Operator, Operator]:
    """An operator that is linear in its first argument, and its transpose, <name>_backward.

    Args:
        signature: Its schema without the result, such as "pool(Tensor input, int[] size)".
        options: options(*options) gives the object of _native that has plan and plan_backward.
        rest_of_operator: `empty`, and any of Operator's `as_onnx`, `stock` and `densify`.
    """
    name, _, parameters = signature.removesuffix(")").partition("(")
    first, _, rest = parameters.partition(", ")
    forward = Operator(
        f"{signature} -> Tensor",
        planner=lambda *given: options(*given).plan,
        derivative=lambda _, *arguments: backward.derivative_at(*arguments),
        **rest_of_operator,
    )
    backward: Transpose = Transpose(
        f"{name}_backward",
        rest,
        linear=forward,
        planner=lambda *given: options(*given).plan_backward,
        of_list="[]" in first,
    )
    return forward, backward
