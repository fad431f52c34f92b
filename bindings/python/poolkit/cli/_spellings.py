"""The ways in which people write the value of a flag."""

import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

_TYPES = {"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"}
_TYPES |= {"fp64": "float64", "double": "float64"}
_LAYOUTS = {"nchw": "planar", "ncdhw": "planar", "nhwc": "channels_last", "ndhwc": "channels_last"}
_TAKES_A_LIST = re.compile(
    r"--(.*-shape|.*size|strides?|padding|pads|dilation|dtype|spatial-scale)"
)
_DECIMAL_COMMA = re.compile(r"\d+,\d+")


def type_name(text: str) -> str:
    return _TYPES.get(text.lower(), text.lower())


def layout_name(text: str) -> str:
    return _LAYOUTS.get(text.lower(), text.lower().replace("-", "_"))


def real(text: str) -> float:
    """0.0625 or 1/16."""
    try:
        return float(Fraction(text) if "/" in text else text)
    except ArithmeticError:
        raise ValueError(text) from None


def pad_or_rule(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text.lower()  # The specifications write SAME and VALID.


def size_or_none(text: str) -> int | None:
    """argparse puts this function's name in its refusal."""
    return None if text.lower() == "none" else int(text)


def threshold(text: str) -> str | float:
    if text in ("exact", "specification"):
        return text
    if not 0 <= real(text) < math.inf:
        raise ValueError(text)
    return real(text)


def with_lists_split(arguments: Iterable[str]) -> Iterator[str]:
    """2,72,50,68 becomes four arguments, and so do [2, 72, 50, 68] and 2x72x50x68."""
    flag = ""
    for argument in arguments:
        value = argument
        if argument.startswith("--"):
            flag, _, value = argument.partition("=")
        if not _TAKES_A_LIST.fullmatch(flag):
            yield argument
            continue
        yield from [flag] * argument.startswith("--")
        # A scale of 1,5 must be refused, and not taken for two.
        whole = flag == "--spatial-scale" and _DECIMAL_COMMA.fullmatch(value)
        yield from [value] if whole else filter(None, re.split(r"[][(),\s]|(?<=\d)x(?=\d)", value))
