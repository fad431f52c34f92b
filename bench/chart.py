"""Draws poolkit's speed-up over the fastest peer, workload by workload."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from bench.entries import OPERATORS
from bench.options import PEERS
from bench.results import Results, Row

_COLOURS = {"planar": "#1f5fa8", "channels_last": "#6fb7d9"}
_MUTED = "#5b6470"
_BAR = 0.4
_LABEL_ROOM = 0.3
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "poolkit",  # The same results give the same file.
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
}


def _speed_up(row: Row) -> float:
    return row.speed_up(PEERS)


def _rival(row: Row) -> str:
    name = PEERS[row.fastest(PEERS)]
    return "torchvision" if name == "PyTorch" and OPERATORS[row.operator].in_torchvision else name


def _times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1.1 else 2}f}x"


def _panel(axes: Axes, rows: list[Row], limits: tuple[float, float]) -> None:
    names = list(dict.fromkeys(row.workload for row in rows))
    for row in rows:
        ratio = _speed_up(row)
        y = names.index(row.workload) + (-_BAR if row.layout == "planar" else _BAR) / 2
        axes.barh(y, ratio - 1, _BAR * 0.92, left=1, color=_COLOURS[row.layout])
        label = f"{_times(ratio)}  {_rival(row)}"
        axes.text(max(ratio, 1), y, f" {label}", va="center_baseline", size=7, color=_MUTED)
    mean = _times(geometric_mean(map(_speed_up, rows)))
    axes.set_title(
        f"{OPERATORS[rows[0].operator].title}: {mean}", loc="left", weight="bold", size=11
    )
    axes.set_xscale("log")
    ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks], color=_MUTED, size=8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=limits, ylim=(len(names) - 0.45, -0.55), axisbelow=True)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="#e6e9ed")
    axes.axvline(1, color=_MUTED, linewidth=0.8)
    axes.spines[:].set_visible(False)


def _columns(rows: list[Row]) -> list[list[list[Row]]]:
    """Give each operator a panel, and fill the left column until it has half of the bars."""
    left: list[list[Row]] = []
    right: list[list[Row]] = []
    for operator in OPERATORS:
        if panel := [row for row in rows if row.operator == operator]:
            (left if 2 * sum(map(len, left)) < len(rows) else right).append(panel)
    return [left, right] if right else [left]


def _figure(rows: list[Row], machine: str) -> Figure:
    columns = _columns(rows)
    heights = [[len({row.workload for row in panel}) for panel in column] for column in columns]
    inches = max(0.32 * sum(column) + 0.7 * len(column) for column in heights) + 1
    figure = Figure(figsize=(11, inches), layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.15))
    sides = figure.subfigures(1, len(columns), squeeze=False)[0]
    for side, column, height in zip(sides, columns, heights, strict=True):
        ratios = [1, *(_speed_up(row) for panel in column for row in panel)]
        limits = min(ratios) * 0.98, max(ratios) * (max(ratios) / min(ratios)) ** _LABEL_ROOM * 1.1
        grid = side.subplots(len(column), height_ratios=height, squeeze=False)
        for axes, panel in zip(grid[:, 0], column, strict=True):
            _panel(axes, panel, limits)
    figure.suptitle("poolkit's speed-up over the fastest other library", weight="bold", size=14)
    figure.legend(
        handles=[Patch(color=c, label=name.replace("_", "-")) for name, c in _COLOURS.items()],
        title=f"float32, threads: {rows[0].threads}. {machine}. Titles give geometric means.",
        loc="outside lower center",
        ncols=2,
        frameon=False,
    )
    return figure


def draw(results: Results, *paths: Path) -> None:
    """Write the chart in each path's format, if the run has float32 rows with a peer."""
    rows = [r for r in results.headline_rows if OPERATORS[r.operator].in_chart and r.fastest(PEERS)]
    if rows:
        with mpl.rc_context(_STYLE):
            figure = _figure(rows, results.setting["Machine"])
            for path in paths:
                figure.savefig(path, dpi=130, metadata={"Date": None})
