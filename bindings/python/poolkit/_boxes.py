"""The forms of boxes that every ROI function takes.

They are an array [K, columns] whose rows start with a batch index, a list of such rows, or a list
of one [L, columns - 1] array or nested list an image.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from poolkit._arguments import is_sequence


class Joiner(NamedTuple):
    """The little that joining boxes needs from an array library."""

    #: convert(name, array or nested list, columns) gives float32 or float64.
    convert: Callable[[str, Any, int], Any]
    #: prepend(array, number) adds a first column.
    prepend: Callable[[Any, int], Any]
    concatenate: Callable[..., Any]

    def rows(self, name: str, boxes: Sequence[Any], columns: int) -> Any:
        if len(boxes) == 0 or not _holds_boxes(boxes[0]):
            return self.convert(name, boxes, columns)
        rows = []
        for image, given in enumerate(boxes):
            corners = self.convert(f"{name}[{image}]", given, columns - 1)
            if corners.ndim != 2 or corners.shape[1] != columns - 1:
                shape, wanted = list(corners.shape), f"[L, {columns - 1}]"
                raise ValueError(f"{name}[{image}] has shape {shape}, but must be {wanted}")
            rows.append(self.prepend(corners, image))
        return rows[0] if len(rows) == 1 else self.concatenate(rows)


def _holds_boxes(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return len(item) == 0 or is_sequence(item[0])
    return getattr(item, "ndim", 2) >= 2 and hasattr(item, "__dlpack__")


def as_float64(name: str, boxes: Any, columns: int) -> np.ndarray[Any, Any]:
    if hasattr(boxes, "__dlpack__") and not hasattr(boxes, "__array__"):
        boxes = np.from_dlpack(boxes)
    try:
        array = np.array(boxes, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} is a list, but not one of rows of {columns} numbers") from None
    return array.reshape(0, columns) if array.shape == (0,) else array


NUMPY_JOINER = Joiner(
    as_float64, lambda array, number: np.insert(array, 0, number, 1), np.concatenate
)
