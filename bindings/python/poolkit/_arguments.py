"""Turns Python's forms of an option into plain numbers. The library judges their values."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")

#: One integer for all axes, or one for each.
Ints: TypeAlias = int | Sequence[int]
#: The same, where None keeps an axis as it is.
OutputSize: TypeAlias = int | Sequence[int | None] | None
#: One number for all axes, or one for each.
Reals: TypeAlias = float | Sequence[float]


def integer(name: str, value: Any, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}, but must be an integer") from None
    if number.bit_length() >= bits:
        raise ValueError(f"{name} is {number}, but must fit {bits} bits")
    return number


def optional_integer(name: str, value: Any) -> int | None:
    return None if value is None else integer(name, value)


def real(name: str, value: Any) -> float:
    try:
        # float() alone would also parse a string.
        if not isinstance(value, str | bytes):
            return float(value)
    except OverflowError:
        raise ValueError(f"{name} is {value}, but must fit float64") from None
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} is {value!r}, but must be a number")


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise TypeError(f"{name} is {value!r}, but must be True or False")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}, but must be a string")
    return value.encode(errors="backslashreplace").decode()  # A lone surrogate has no UTF-8.


def choice(name: str, value: Any, choices: Mapping[str, T]) -> T:
    if text(name, value) not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
    return choices[value]


def is_sequence(value: Any) -> bool:
    if isinstance(value, int | str | bytes):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def each(name: str, values: Any, convert: Callable[[str, Any], T]) -> list[T]:
    if not is_sequence(values):
        raise TypeError(f"{name} is {values!r}, but must be a sequence")
    return [convert(f"{name}[{i}]", value) for i, value in enumerate(values)]


def integers(name: str, values: Any) -> list[int]:
    """A sequence of any length; a lone integer is a sequence of one."""
    return each(name, values, integer) if is_sequence(values) else [integer(name, values)]


def per_axis(name: str, value: Any, axes: int, convert: Callable[[str, Any], T]) -> list[T]:
    values = each(name, value, convert) if is_sequence(value) else [convert(name, value)]
    if len(values) not in (1, axes):
        raise ValueError(
            f"{name} is {value!r}, but must have one entry, or one for each of {axes} spatial axes"
        )
    return values * (axes // len(values))
