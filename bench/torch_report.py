"""The options and the output that the PyTorch benchmarks share."""

import argparse
import json
from pathlib import Path

import torch

import poolkit
from bench import timing

Row = dict[str, str | float]


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the shared options, parse the command line, and set up threads and memory."""
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side gets")
    parser.add_argument("--out", type=Path, default=Path("build/results"), help="a folder")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    poolkit.set_num_threads(options.threads)
    timing.keep_freed_memory()
    return options


def _markdown(rows: list[Row]) -> str:
    def cell(value: str | float) -> str:
        return (
            value
            if isinstance(value, str)
            else f"{value:.{0 if value >= 100 else 1 + (value < 10)}f}"
        )

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write(stem: Path, tables: dict[str, list[Row]]) -> None:
    """Print the tables, and save them as ``<stem>.md`` and ``<stem>.json``."""
    setup = {
        "poolkit": poolkit.__version__,
        "simd_target": poolkit.simd_target(),
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
    }
    text = ", ".join(f"{key} {value}" for key, value in setup.items()) + "\n"
    text += "".join(f"\n## {title}\n\n{_markdown(rows)}" for title, rows in tables.items())
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text(text)
    stem.with_suffix(".json").write_text(json.dumps({"setup": setup, **tables}, indent=2) + "\n")
    print(text)
