"""Tells the errors that rounding can cause from those that it cannot."""

from dataclasses import dataclass

import numpy as np

from poolkit.cli._files import Array
from poolkit.cli._problems.base import Terms

# The gap between 1 and the next number, and the smallest normal number.
PRECISION = {
    "float64": (2.0**-52, 2.0**-1022),
    "float32": (2.0**-23, 2.0**-126),
    "float16": (2.0**-10, 2.0**-14),
    "bfloat16": (2.0**-7, 2.0**-126),
}
# Roundings that a term goes through besides the sum: its weight, its product and the division.
_OTHER_ROUNDINGS = 4
# An output is near zero if its terms cancel to less than this share of their magnitude.
_NEAR_ZERO = 1 / 16


def _fits(values: Array, epsilon: float) -> bool:
    """Whether most of the values are those of a type with this epsilon."""
    steps = np.frexp(values)[0] * 2 / epsilon
    return bool(np.mean(np.abs(steps - np.rint(steps)) < 2**-10) > 0.25)


@dataclass(frozen=True)
class Sums:
    """A kernel's sums beside the golden's, in planar order."""

    actual: Array
    golden: Array
    terms: Terms

    def within_rounding(self) -> Array:
        """The elements that another order of their terms could give."""
        epsilon, _ = PRECISION[self.terms.magnitude.dtype.name]
        # Any order errs by at most half of this, and so does the golden's.
        bound = (self.terms.number + _OTHER_ROUNDINGS) * epsilon * self.terms.magnitude
        bound = bound + self.terms.slack + self._last_place()
        within: Array = np.isfinite(bound) & (np.abs(self._errors()) <= bound)
        return within

    def near_zero(self) -> Array:
        _, smallest_normal = PRECISION[self.golden.dtype.name]
        limit = np.maximum(_NEAR_ZERO * self.terms.magnitude, smallest_normal)
        near: Array = np.abs(self.golden.astype(np.float64)) <= limit
        return near

    def look_summed_in(self, type_name: str) -> bool:
        """Whether the errors have the size, the spread and the digits of that type's sums."""
        epsilon, smallest_normal = PRECISION[type_name]
        summed = np.isfinite(self.terms.magnitude) & (self.terms.magnitude > 0)
        if not (summed.any() and np.array_equal(self.actual[~summed], self.golden[~summed], True)):
            return False
        actual, golden, errors, last_place, number, magnitude, _ = (
            np.broadcast_to(array, summed.shape)[summed].astype(np.float64)
            for array in (self.actual, self.golden, self._errors(), self._last_place(), *self.terms)
        )
        # The worst case would excuse a lost term. Roundings add up as a random walk does.
        walk = np.sqrt(number) * np.abs(golden) / 2 + 2 * magnitude + smallest_normal
        shares = np.abs(errors) / (epsilon * walk + last_place)
        bias = abs(np.sum(shares * np.sign(errors * golden)))
        # A mean may have been divided in float32, so the digits may show only in its sum.
        has_digits = _fits(actual, epsilon) or _fits(actual * number, epsilon)
        typical = shares[number > 2].mean() if (number > 2).any() else shares.mean()
        return bool(
            shares.max() <= 1 and typical > 1 / 200 and bias < shares.sum() / 2 and has_digits
        )

    def _errors(self) -> Array:
        return self.actual.astype(np.float64) - self.golden.astype(np.float64)

    def _last_place(self) -> Array:
        epsilon, smallest_normal = PRECISION[self.golden.dtype.name]
        place: Array = epsilon * np.maximum(np.abs(self.golden.astype(np.float64)), smallest_normal)
        return place
