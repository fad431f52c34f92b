"""torch.vmap of any operator whose channels do not depend on each other."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit.torch._dispatcher import as_tuple

_WITHOUT_CHANNELS = ("boxes", "levels")


def _each(function: Callable[..., Tensor], *values: Any) -> Any:
    """function(*values) for tensors, and the same at each position of lists or tuples of them."""
    if isinstance(values[0], Tensor):
        return function(*values)
    return type(values[0])(map(function, *values))


def vmap_rule(
    operator: Callable[..., Any],
    names: Sequence[str],
    tensors: Sequence[int],
    info: Any,
    axes: Sequence[Any],
    *given: Any,
) -> tuple[Any, int]:
    """`names` are those of the operator's arguments, and `tensors` the positions of its tensors."""
    count, arguments = info.batch_size, list(given)
    maps = [i for i in tensors if names[i] not in _WITHOUT_CHANNELS]
    varying = [i for i in tensors if i in maps or axes[i] is not None]

    def stacked(tensor: Tensor, axis: int | None) -> Tensor:
        return tensor.expand(count, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

    def call_at(n: int) -> Any:
        parts = {i: _each(lambda tensor: tensor[n], arguments[i]) for i in varying}
        return operator(*(parts.get(i, argument) for i, argument in enumerate(given)))

    for i in varying:
        arguments[i] = _each(stacked, given[i], axes[i])
    if varying != maps:  # One call takes only one set of boxes.
        return _each(lambda *parts: torch.stack(parts), *map(call_at, range(count))), 0

    # vmap's axis joins the first, be that N or C; or the channels, where boxes count along N.
    axis = 0 if maps == tensors else 1
    extent = as_tuple(arguments[0])[0].shape[1 + axis]
    for i in maps:
        arguments[i] = _each(lambda t: t.movedim(0, axis).flatten(axis, axis + 1), arguments[i])
    if names[1].startswith("input_shape"):
        rank, sizes = arguments[0].dim(), enumerate(given[1])
        arguments[1] = [size * count if i % rank == axis else size for i, size in sizes]
    return _each(lambda t: t.unflatten(axis, (count, extent)), operator(*arguments)), axis
