"""Makes sure that every contender computes the same thing before any is timed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench.case import Case
from bench.storage import Array


class Disagreement(Exception):
    """A library's result is not the expected one."""


def expected_results(case: Case[Any]) -> Sequence[Array]:
    """Run poolkit in float32 and round once.

    In float32 it is the peers that vouch for this result, and for other types it is the definition.
    """
    narrow = case.storage.type
    if narrow == "float32":
        return case.ours().run()
    wide = type(case)(case.w, replace(case.storage, type="float32", rounded_to=narrow))
    return [one.astype(narrow) if one.dtype == np.float32 else one for one in wide.ours().run()]


def _difference(got: Array, wanted: Array, relative: float, absolute: float) -> str | None:
    # The two early ways out are far quicker than isclose, and nearly always enough.
    bits = f"u{got.itemsize}"
    if got.dtype == wanted.dtype and np.array_equal(got.view(bits), wanted.view(bits)):
        return None
    got, wanted = (one.astype(np.result_type(one, np.float32), copy=False) for one in (got, wanted))
    errors = got - wanted
    largest = np.abs(errors, out=errors).max()
    if largest <= absolute:
        return None
    wrong = np.count_nonzero(~np.isclose(got, wanted, relative, absolute))
    return f"{wrong} of {got.size} values differ, by up to {largest:.3g}" if wrong else None


def check(
    case: Case[Any], library: str, actual: Sequence[Array], expected: Sequence[Array]
) -> None:
    """Raise Disagreement unless the results match."""
    part = case.comparable(library)
    for got, wanted in zip(actual, expected, strict=True):
        if not isinstance(got, np.ndarray):
            got = (got.float() if got.is_floating_point() else got).numpy()
        if got.shape != wanted.shape:
            fault: str | None = f"its shape is {got.shape}, not {wanted.shape}"
        else:
            fault = _difference(got[part], wanted[part], *case.tolerance(library))
        if fault:
            where = f"{case.title}, {case.w.name}, {case.storage.type}, {case.storage.layout}"
            raise Disagreement(f"{library} on {where}: {fault}")
