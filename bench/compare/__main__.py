"""Time poolkit beside its peers, and write results.json, results.md and speed.svg."""

import argparse
from pathlib import Path

from bench.compare import modules
from bench.compare.names import LAYOUTS, OPERATORS, PEERS, TYPES
from bench.compare.results import Results


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    add = parser.add_argument
    file = Path(__file__).parents[1] / "workloads.json"
    add("--file", type=Path, default=file, help="the workloads (default: bench/workloads.json)")
    add("--workloads", nargs="+", metavar="NAME", help="only these entries of the file")
    for name, choices in ("operators", OPERATORS), ("types", TYPES), ("layouts", LAYOUTS):
        listed = f"any of {', '.join(choices)} (default: all)"
        add(f"--{name}", nargs="*", choices=choices, default=choices, metavar="NAME", help=listed)
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="all by default")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add(
        "--scaling",
        action=argparse.BooleanOptionalAction,
        help="time large and tiny problems too (default: unless operators or workloads are named)",
    )
    add("--rounds", type=int, default=7, help="turns for each library (default: 7)")
    add("--budget", type=float, default=0.3, help="seconds that end its turns (default: 0.3)")
    add(
        "--build",
        type=Path,
        default="build/release",
        help="CMake's folder (default: build/release)",
    )
    add("--out", type=Path, default="build/results", help="where to write (default: build/results)")
    add("--heap", type=float, default=3, help="GiB of memory to fault in ahead (default: 3)")
    add("--render", type=Path, metavar="JSON", help="measure nothing; report an earlier run")
    options = parser.parse_args()
    if options.scaling is None:
        options.scaling = options.operators is OPERATORS and not options.workloads
    return options


def _measure(options: argparse.Namespace) -> Results:
    # A process keeps the first libstdc++ and libgomp that it loads. oneDNN may need newer ones
    # than the system's, so it goes before NumPy and PyTorch; all then share one OpenMP runtime.
    if "onednn" in options.peers:
        modules.load("onednn", options.build)
    modules.load("floor", options.build)
    from bench.compare.check import Disagreement
    from bench.compare.run import run

    try:
        return run(options)
    except Disagreement as error:
        raise SystemExit(f"The results disagree. {error}") from None


def main() -> None:
    """Run the command."""
    options = _parse()
    results = Results.read(options.render) if options.render else _measure(options)
    if not (results.rows or results.growth):
        raise SystemExit("No row matches the filters.")
    from bench.compare import chart, table

    options.out.mkdir(parents=True, exist_ok=True)
    results.write(options.out / "results.json")
    (options.out / "results.md").write_text(table.document(results))
    chart.draw(results, options.out / "speed.svg", options.out / "speed.png")
    print(table.summary(results), f"The whole report is in {options.out}.", sep="\n")


if __name__ == "__main__":
    main()
