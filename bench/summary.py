"""The two pages that `operators` writes: a summary, and every row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from bench import report
from bench.entries import OPERATORS
from bench.options import PEERS, TYPES, VALUE_TYPES
from bench.report import Bytes, Line, Ratio, SpeedUp, Table
from bench.results import Results, Row

_TYPES = (*TYPES, *VALUE_TYPES)
_RIVALS = ("pytorch", "onnxruntime"), ("openvino", "onednn"), ("inductor",)
_COMPUTE_BOUND = 2.0
"""A row counts as compute-bound if one thread takes this many times the floor."""


def _by_operator(rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    for operator, entry in OPERATORS.items():
        if own := [row for row in rows if row.operator == operator]:
            yield entry.title, own


def _variants(rows: Iterable[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row.times)
    return [name for name in names if name not in ("poolkit", "floor", *PEERS)]


def _threads(count: int) -> str:
    return "one thread" if count == 1 else f"{count} threads"


def _place(row: Row) -> str:
    return f"{row.operator}, {row.workload}, {row.layout}"


def against_peers(results: Results) -> Iterator[Line]:
    """Compare each operator with the faster of each pair of peers, row by row."""
    for title, rows in _by_operator(results.headline_rows):
        for peers in _RIVALS:
            rivals = " or ".join(PEERS[peer] for peer in peers)
            ratios = {_place(row): row.speed_up(peers) for row in rows}
            yield from report.spread(f"{title} against {rivals}", ratios)
    for type in VALUE_TYPES:
        for title, rows in _by_operator([row for row in results.rows if row.type == type]):
            ratios = {_place(row): row.speed_up(PEERS) for row in rows}
            yield from report.spread(f"{title} in {type} against the fastest peer", ratios)


def against_variants(results: Results) -> Iterator[Line]:
    """Compare the first SIMD target and alignment with each other, over all types and threads."""
    for variant in _variants(results.rows):
        for title, rows in _by_operator(results.rows):
            ratios = {row.name: row.speed_up([variant]) for row in rows}
            yield from report.spread(f"{title} against {variant}", ratios)


def against_itself(results: Results) -> Iterator[Line]:
    """Compare poolkit with the floor, across types and across thread counts."""
    rows, named = results.headline_rows, {row.name: row for row in results.rows}
    large = [r for r in rows if r.input_bytes > results.cache_bytes]
    large = [r for r in large if OPERATORS[r.operator].memory_bound]

    def twins(rows: Sequence[Row], change: Callable[[Row], Row]) -> list[tuple[Row, Row]]:
        pairs = ((row, named.get(change(row).name, row)) for row in rows)
        return [(row, twin) for row, twin in pairs if twin is not row]

    for title, own in _by_operator(large):
        ratios = {_place(row): row.over_floor for row in own}
        yield from report.spread(f"{title} beyond the cache, time over the floor", ratios, max)
    groups = [("", rows), *((f" {t} beyond the cache", own) for t, own in _by_operator(large))]
    for other in _TYPES[1:]:
        for title, own in groups:
            pairs = twins(own, lambda row: replace(row, type=other))  # noqa: B023
            ratios = {_place(row): row.seconds / twin.seconds for row, twin in pairs}
            yield from report.spread(f"{other}{title}, speed over float32", ratios)
    pairs = twins(rows, lambda row: replace(row, threads=1))
    ratios = {_place(r): t.seconds / r.seconds for r, t in pairs if t.over_floor > _COMPUTE_BOUND}
    yield from report.spread("Compute-bound rows, speed over one thread", ratios)


def _peak_workspace(results: Results) -> Iterator[Line]:
    for title, rows in _by_operator(results.rows):
        peak = max(rows, key=lambda row: row.workspace_bytes)
        sizes = {"Workspace": Bytes(peak.workspace_bytes), "Input": Bytes(peak.input_bytes)}
        yield {"Operator": title, "Row": f"{peak.workload}, {peak.type}, {peak.layout}", **sizes}


def overview(results: Results) -> str:
    """Give geometric means and worst rows."""
    rows, tiny = results.headline_rows, results.tiny_call_seconds.items()
    tables: dict[str, Table] = {
        "Speed-up over the faster peer": list(against_peers(results)),
        "poolkit alone": list(against_itself(results)),
        "Scaling": [
            {"Change": one.title, "Layout": one.layout, "Time": Ratio(one.ratio)}
            for one in results.growth
        ],
        "A tiny call in C++": [{"Function": name, "µs": seconds * 1e6} for name, seconds in tiny],
        "Peak workspace": list(_peak_workspace(results)),
        "Speed-up over other variants, in every type and thread count": list(
            against_variants(results)
        ),
    }
    note = f"float32 on {_threads(rows[0].threads)}, unless it says otherwise." if rows else ""
    return report.page("Benchmark results", results.setting, tables, note)


def cells(row: Row) -> Line:
    """Give a row's figures, with times in ms."""
    names = {"floor": "Floor"} | {name: name for name in ("poolkit", *_variants([row]))} | PEERS
    times = {name: time.seconds * 1e3 for name, time in row.times.items()}
    return {
        "Kernel": row.times["poolkit"].configuration,
        **{column: times.get(name) for name, column in names.items()},
        "Speed-up": SpeedUp(row.speed_up(PEERS)) or None,
        "Workspace": Bytes(row.workspace_bytes),
    }


def every_row(results: Results) -> str:
    """Give a table for each operator, type and thread count."""
    tables: dict[str, Table] = {}
    for row in sorted(results.rows, key=lambda row: (_TYPES.index(row.type), -row.threads)):
        heading = f"{OPERATORS[row.operator].title}, {row.type}, {_threads(row.threads)}"
        line = {"Workload": row.workload, "Layout": row.layout, **cells(row)}
        tables.setdefault(heading, []).append(line)
    note = (
        "`make bench` wrote this page. Times are in ms. The floor is the time to read the needed\n"
        "input and write the output once. The speed-up is over the fastest peer; a loss is bold."
    )
    return report.page("Every benchmark row", results.setting, tables, note)
