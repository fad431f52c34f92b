"""Results as text: progress lines, and a Markdown report."""

from collections.abc import Iterable, Sequence

from bench.compare import targets
from bench.compare.names import OPERATORS, PEERS
from bench.compare.results import Results, Row
from bench.compare.targets import Figure, Standing


def _number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _milliseconds(row: Row, library: str) -> str:
    return _number(row.times[library].seconds * 1e3) if library in row.times else ""


def _size(count: int) -> str:
    return f"{_number(count / 2**20)} MiB" if count >= 2**20 else f"{count / 2**10:.0f} KiB"


def _table(header: Sequence[str], lines: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Align the first `labels` columns to the left. A table without lines is empty."""
    body = list(lines)
    rule = ["---" if column < labels else "--:" for column in range(len(header))]
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *body]) if body else ""


def _value_and_target(figure: Figure) -> list[str]:
    value = f"{_number(figure.value)}{figure.unit}"
    bounds = ("≥", figure.at_least), ("≤", figure.at_most)
    target = "".join(f"{sign} {bound:g}{figure.unit}" for sign, bound in bounds if bound)
    return [value, f"{target}, **missed**" if figure.missed else target]


def _standings(first: str, standings: Iterable[Standing]) -> str:
    header = first, "Rows", "Geometric mean", "Target", "Worst row", "Target", "Which"
    return _table(
        header,
        (
            [
                one.title,
                str(one.rows),
                *_value_and_target(one.mean),
                *_value_and_target(one.worst),
                one.worst.where,
            ]
            for one in standings
        ),
    )


def _peak_workspace(results: Results) -> Iterable[list[str]]:
    for operator, title in OPERATORS.items():
        if rows := [row for row in results.rows if row.operator == operator]:
            peak = max(rows, key=lambda row: row.workspace_bytes)
            where = f"{peak.workload}, {peak.type}, {peak.layout}"
            yield [title, where, _size(peak.workspace_bytes), _size(peak.input_bytes)]


def _rows(rows: Sequence[Row]) -> str:
    peers = tuple(peer for peer in PEERS if any(peer in row.times for row in rows))
    libraries = "floor", "poolkit", *peers

    def cells(row: Row) -> list[str]:
        ratio = row.speed_up(peers)
        speed_up = f"{_number(ratio)}x" if ratio else ""
        return [
            row.workload,
            row.layout,
            row.times["poolkit"].configuration,
            *(_milliseconds(row, library) for library in libraries),
            f"**{speed_up}**" if ratio and ratio < 1 else speed_up,
            _size(row.workspace_bytes),
        ]

    times = "Floor", "poolkit", *(PEERS[peer] for peer in peers)
    header = "Workload", "Layout", "Kernel", *times, "Speed-up", "Workspace"
    return _table(header, map(cells, rows), labels=3)


def _threads(count: int) -> str:
    return "one thread" if count == 1 else f"{count} threads"


def line(row: Row) -> str:
    """Put a row on one line."""
    name = f"{row.operator}/{row.workload}/{row.type}/{row.layout}/threads:{row.threads}"
    times = "  ".join(f"{library} {_milliseconds(row, library)}" for library in row.times)
    return f"{name:<68} {times} ms"


def summary(results: Results) -> str:
    """Set the run against the targets."""
    rows = results.headline_rows
    scaling = ([title, *_value_and_target(figure)] for title, figure in targets.scaling(results))
    parts = [
        f"float32 on {_threads(rows[0].threads)}, unless a line says otherwise.\n" if rows else "",
        _standings("Speed-up over the faster peer", targets.against_peers(results)),
        _standings("poolkit alone", targets.against_itself(results)),
        _table(["Scaling", "Measured", "Target"], scaling),
        _table(["Operator", "Row", "Peak workspace", "Input"], _peak_workspace(results), labels=2),
    ]
    return "\n".join(part for part in parts if part)


def document(results: Results) -> str:
    """Give the setting, the summary and every row."""
    parts = [
        "# Benchmark results\n",
        "".join(f"- {name}: {value}\n" for name, value in results.setting.items()),
        "## Targets\n",
        summary(results),
    ]
    for dtype in dict.fromkeys(row.type for row in results.rows):
        for count in sorted({row.threads for row in results.rows}, reverse=True):
            parts += [
                f"## {dtype}, {_threads(count)}\n",
                "Times are in ms. The speed-up is over the fastest peer, and a loss is bold.\n",
            ]
            for operator, title in OPERATORS.items():
                key = operator, dtype, count
                if rows := [r for r in results.rows if (r.operator, r.type, r.threads) == key]:
                    parts += [f"### {title}\n", _rows(rows)]
    return "\n".join(parts)
