"""The order of axes in a file, and the way between it and the operators' planar order."""

from dataclasses import dataclass, replace

import numpy as np

from poolkit.cli._files import Array

LAYOUT_NAMES = ("planar", "channels_last")


@dataclass(frozen=True)
class Layout:
    name: str
    spatial_axes: int

    def other(self) -> "Layout":
        return replace(self, name=LAYOUT_NAMES[self.name == "planar"])

    def to_planar(self, stored: Array) -> Array:
        return self._move(stored, -1, -1 - self.spatial_axes)

    def to_stored(self, planar: Array) -> Array:
        return self._move(planar, -1 - self.spatial_axes, -1)

    def misread(self, planar: Array) -> Array:
        """What a kernel sees if it takes the array's memory to be in the other layout."""
        other = self.other()
        return other.to_planar(self.to_stored(planar).reshape(other.to_stored(planar).shape))

    def _move(self, array: Array, source: int, destination: int) -> Array:
        # An array with too few axes is left for the operator to refuse.
        if self.name == "planar" or array.ndim <= self.spatial_axes:
            return array
        return np.moveaxis(array, source, destination)
