"""Draws poolkit's speed-up over the fastest peer, workload by workload."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from bench.compare.names import OPERATORS, PEERS
from bench.compare.results import Results, Row

_COLUMNS = (
    ("roi_align", "roi_pool", "roi_align_backward", "multilevel_roi_align"),
    ("max_pool", "max_pool3d_grad"),
)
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
    return row.speed_up(tuple(PEERS)) or 1.0


def _rival(row: Row) -> str:
    name = PEERS[row.fastest(tuple(PEERS)) or ""]
    return "torchvision" if name == "PyTorch" and "roi" in row.operator else name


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
    axes.set_title(f"{OPERATORS[rows[0].operator]}: {mean}", loc="left", weight="bold", size=11)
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


def _figure(rows: list[Row], machine: str) -> Figure:
    panels = [[[r for r in rows if r.operator == name] for name in names] for names in _COLUMNS]
    columns = [kept for column in panels if (kept := [panel for panel in column if panel])]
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
    charted = sum(_COLUMNS, ())
    rows = [r for r in results.headline_rows if r.operator in charted and r.fastest(tuple(PEERS))]
    for path in paths:
        path.unlink(missing_ok=True)  # An earlier run's chart must not pass for this one's.
    if rows:
        with mpl.rc_context(_STYLE):
            figure = _figure(rows, results.setting["Machine"])
            for path in paths:
                figure.savefig(path, dpi=130, metadata={"Date": None})
