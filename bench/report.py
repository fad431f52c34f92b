"""The table writer."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import Any

#: Cells by column. Text is aligned to the left, and a column of nothing but None is left out.
Line = dict[str, Any]
Table = list[Line]
#: A table, the name of a line in it, and how to measure that line in so many rounds.
Job = tuple[str, str, Callable[[int], Line]]


def number(value: float) -> str:
    """Give three significant digits, or all those before the point."""
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


class Ratio(float):
    def __str__(self) -> str:
        return f"{number(self)}x"


class SpeedUp(Ratio):
    def __str__(self) -> str:
        return f"**{Ratio(self)}**" if self < 1 else super().__str__()


class Bytes(int):
    def __str__(self) -> str:
        return f"{number(self / 2**20)} MiB" if self >= 2**20 else f"{self / 2**10:.0f} KiB"


def _cell(value: object) -> str:
    return "" if value is None else number(value) if type(value) is float else str(value)


def markdown(table: Table) -> str:
    """Write one table."""
    columns = [name for name in table[0] if any(line[name] is not None for line in table)]
    rule = ["---" if isinstance(table[0][name], str) else "--:" for name in columns]
    lines = [columns, rule, *([_cell(line[name]) for name in columns] for line in table)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def page(
    title: str, setting: Mapping[str, Any], tables: Mapping[str, Table], note: str = ""
) -> str:
    """Write a page, with a section for each table that has lines."""
    parts = [f"# {title}\n", note and f"{note}\n"]
    parts += ["".join(f"- {name}: {value}\n" for name, value in setting.items())]
    parts += [f"## {heading}\n\n{markdown(table)}" for heading, table in tables.items() if table]
    return "\n".join(filter(None, parts))


def spread(title: str, ratios: Mapping[str, float], worst: Callable[..., str] = min) -> Table:
    """Sum up ratios, by the name of their row, in one line. Zero means that a row has none."""
    if not (ratios := {name: ratio for name, ratio in ratios.items() if ratio}):
        return []
    mean, which = geometric_mean(ratios.values()), worst(ratios, key=ratios.get)
    figures = {
        "Rows": len(ratios),
        "Geometric mean": Ratio(mean),
        "Worst row": Ratio(ratios[which]),
    }
    return [{"What": title, **figures, "Which": which}]


def progress(name: str, line: Line) -> None:
    """Show a line as soon as it is measured."""
    cells = (f"{column} {_cell(value)}" for column, value in line.items() if value is not None)
    print(f"{name:<64}", *cells, sep="  ", file=sys.stderr)


def run_jobs(jobs: Iterable[Job], only: str, rounds: int) -> dict[str, Table]:
    """Measure the lines whose table/name matches a regular expression."""
    tables: dict[str, Table] = {}
    for table, name, measure in jobs:
        if re.search(only, f"{table}/{name}"):
            progress(f"{table}/{name}", line := measure(rounds))
            tables.setdefault(table, []).append({"Name": name, **line})
    return tables


def publish(stem: Path, title: str, setting: Mapping[str, Any], tables: dict[str, Table]) -> None:
    """Print tables under a summary of their speed-ups, and save them as Markdown and as JSON."""
    if not tables:
        raise SystemExit("No row matches the filters.")
    summary = []
    for heading, table in tables.items():
        summary += spread(heading, {line["Name"]: line.get("Speed-up") or 0 for line in table})
    tables = {"Speed-ups": summary, **tables}
    print(text := page(title, setting, tables))
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text(text)
    stem.with_suffix(".json").write_text(
        json.dumps({"setting": setting, **tables}, indent=1) + "\n"
    )
