"""The error map of poolkit check --plot."""

from typing import BinaryIO

import numpy as np

import poolkit
from poolkit.cli._files import Array
from poolkit.cli._problems.base import Problem
from poolkit.testing import Comparison

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage
    from matplotlib.ticker import MaxNLocator
except ImportError:
    raise ImportError("--plot needs a package: pip install matplotlib") from None

# Few enough that each is several pixels wide.
_MOST_CELLS = 128
# The colours span this factor on either side of the MARE threshold.
_COLOUR_RANGE = 1e4
# Blue below it and warm above, with a jump between, so that a narrow miss stands out.
_COLOURS = ListedColormap(
    np.vstack(
        [
            matplotlib.colormaps["Blues"](np.linspace(0.15, 0.7, 64)),
            matplotlib.colormaps["YlOrRd"](np.linspace(0.4, 0.9, 64)),
        ]
    )
)


def _draw(axes: Axes, errors: Array, limit: float, rows: str, columns: str) -> AxesImage:
    height, width = errors.shape
    # Resampling would lose a lone bad element; a maximum keeps it.
    block = [-(-extent // _MOST_CELLS) for extent in errors.shape]
    cells = poolkit.max_pool2d(errors[None], block, ceil_mode=True)[0]
    least, most = limit / _COLOUR_RANGE, limit * _COLOUR_RANGE
    image = axes.imshow(
        np.where(cells > 0, cells.clip(least, most), np.nan),
        cmap=_COLOURS,
        norm=LogNorm(least, most),
        extent=(-0.5, cells.shape[1] * block[1] - 0.5, cells.shape[0] * block[0] - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(xlabel=columns, ylabel=rows, xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return image


def save_error_map(problem: Problem, comparison: Comparison, file: BinaryIO, kind: str) -> None:
    """The largest error of each box and channel, and of each bin. `kind` is a file's suffix."""
    errors = comparison.errors
    outer, spatial = problem.axis_names
    extents = errors.shape[-problem.spatial_axes :]
    channels, rows = errors.shape[-problem.spatial_axes - 1], (1, *extents)[-2]
    by_channel = errors.reshape(-1, channels, int(np.prod(extents))).max(axis=2)
    by_position = errors.reshape(-1, rows, extents[-1]).max(axis=0)
    limit = comparison.mare_threshold or 1 / _COLOUR_RANGE  # It is 0 for an exact match.

    figure = Figure(figsize=(12, 5), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw(left, by_channel, limit, outer, "channel")
    image = _draw(right, by_position, limit, "row", "column")
    left.set_title(f"Largest error by {outer} and channel")
    right.set_title(f"Largest error by {spatial}")
    figure.colorbar(image, label="relative error (white: none; blue: MARE allows it)")
    verdict, *measures = str(comparison).splitlines()[:4]
    figure.suptitle(verdict + "\n" + "   |".join(measures), fontsize=10)
    figure.savefig(file, format=kind)
