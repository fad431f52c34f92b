"""The options of sliding windows, which max and average pooling share."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from poolkit import _native
from poolkit._arguments import Ints, choice, flag, integer, integers, per_axis

Padding: TypeAlias = int | Sequence[Ints] | Literal["valid", "same", "same_lower"]

_PADDINGS = {name: _native.Padding[name] for name in ("valid", "same", "same_lower")}


def _before_and_after(name: str, pad: Any) -> tuple[int, int]:
    sides = integers(name, pad)
    if len(sides) not in (1, 2):
        raise ValueError(f"{name} is {pad!r}, but must be an integer or a (before, after) pair")
    return sides[0], sides[-1]


def window_options(
    axes: int, kernel_size: Ints, stride: Ints | None, padding: Padding, dilation: Ints, ceil: bool
) -> tuple[list[int], list[int], list[int], list[int], _native.Padding, list[int], bool]:
    """The leading arguments of _native.MaxPool and _native.AvgPool."""
    if isinstance(padding, str):
        rule, pads = choice("padding", padding, _PADDINGS), []
    else:
        rule, pads = _native.Padding.explicit, per_axis("padding", padding, axes, _before_and_after)
    return (
        per_axis("kernel_size", kernel_size, axes, integer),
        [] if stride is None else integers("stride", stride),
        [before for before, _ in pads],
        [after for _, after in pads],
        rule,
        integers("dilation", dilation),
        flag("ceil_mode", ceil),
    )
