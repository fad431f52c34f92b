"""Times each operator on the CPU. NumPy and poolkit are imported late, for the reason in `run`."""

import importlib
import itertools
import os
import platform
import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from bench import native, options, report, timing
from bench.options import PEERS, USUAL_PEERS
from bench.results import Results


def add_arguments(parser: ArgumentParser) -> None:
    options.add_common(parser, rounds=7)
    options.add_row_filters(parser, options.TYPES, more=options.VALUE_TYPES)
    add, switch = parser.add_argument, BooleanOptionalAction
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="default: 1 2")
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=USUAL_PEERS,
        help="default: all but inductor; no name for none",
    )
    add("--simd", nargs="+", metavar="TARGET", help="poolkit's targets, to time side by side")
    add(
        "--offset",
        nargs="+",
        type=int,
        choices=(0, 16, 32, 48),
        default=[0],
        help="bytes from a cache line to each array, side by side: 0 as in PyTorch (the default), "
        "16 as often in NumPy",
    )
    add("--floor", action=switch, default=True, help="time the floor too")
    add("--scaling", action=switch, help="large problems too (default: unless any are named)")
    add("--tiny", action=switch, help="the fixed cost of a C++ call too (default: as --scaling)")
    add("--build", type=Path, default="build/release", help="CMake's folder (default: %(default)s)")
    add("--heap", type=float, help="GiB to fault in ahead (default: 3, or 0.25 with no peers)")
    add("--render", type=Path, metavar="JSON", help="measure nothing; report an earlier run")


def _machine() -> tuple[str, int]:
    """Describe the machine, and give the bytes of its largest cache."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    cache = max(int(size.read_text().strip().removesuffix("K")) for size in sizes) * 1024
    name, cores = model[1] if model else platform.machine(), len(os.sched_getaffinity(0))
    return f"{name}, {cores} cores, {cache >> 20} MiB of last-level cache", cache


def _measure(arguments: Namespace) -> Results:
    import poolkit
    from bench import check, entries, measure, scaling, summary

    targets = arguments.simd or [poolkit.simd_target()]
    if not set(targets) <= set(poolkit.simd_targets()):
        raise SystemExit(f"The SIMD targets here are {', '.join(poolkit.simd_targets())}.")
    operators = arguments.operators
    if operators is None:
        operators = [name for name, entry in entries.OPERATORS.items() if entry.by_default]
    problems = list(entries.problems(arguments.file, operators, arguments.workloads))

    timing.keep_freed_memory()
    heap = (3 if arguments.peers else 0.25) if arguments.heap is None else arguments.heap
    timing.warm_heap(int(heap * 2**30))
    variants = [measure.Variant(*pair) for pair in itertools.product(targets, arguments.offset)]
    peers = {name: importlib.import_module(f"bench.libraries.{name}") for name in arguments.peers}
    threads = sorted(set(arguments.threads), reverse=True)
    contest = measure.Contest(
        variants,
        peers,
        arguments.floor,
        arguments.types,
        threads,
        arguments.rounds,
        arguments.budget,
    )
    machine, cache_bytes = _machine()
    setting = {
        "Machine": machine,
        "Workloads": arguments.file.name,
        "poolkit": f"{poolkit.__version__} ({variants[0]})",
        **{PEERS[name]: peer.version() for name, peer in peers.items()},
        "Floor": " ".join(platform.libc_ver()),  # Its memchr and memset do the work.
    }

    results = Results(setting, cache_bytes)
    try:
        for (operator, workload), layout in itertools.product(problems, arguments.layouts):
            for row in contest.measure(operator, workload, layout):
                report.progress(row.name, summary.cells(row))
                results.rows.append(row)
    except check.Disagreement as error:
        raise SystemExit(f"The results disagree. {error}") from None
    for layout in arguments.layouts if arguments.scaling else ():
        results.growth += scaling.growth(variants[0], layout, threads[0])
    if arguments.tiny:
        results.tiny_call_seconds = scaling.tiny_call_seconds()
    return results


def run(arguments: Namespace) -> None:
    if arguments.scaling is None:
        arguments.scaling = arguments.operators is None and not arguments.workloads
    if arguments.tiny is None:
        arguments.tiny = arguments.scaling
    # A process keeps the first libstdc++ and libgomp that it loads. oneDNN may need newer ones
    # than the system's, so it goes before NumPy and PyTorch; all then share one OpenMP runtime.
    needed = {
        "onednn": "onednn" in arguments.peers,
        "floor": arguments.floor,
        "tiny": arguments.tiny,
    }
    for name in () if arguments.render else filter(needed.get, needed):
        native.load(name, arguments.build)
    from bench import summary

    results = Results.read(arguments.render) if arguments.render else _measure(arguments)
    if not (results.rows or results.growth or results.tiny_call_seconds):
        raise SystemExit("No row matches the filters.")
    out, overview = arguments.out, summary.overview(results)
    out.mkdir(parents=True, exist_ok=True)
    results.write(out / "results.json")
    (out / "results.md").write_text(overview)
    (out / "rows.md").write_text(summary.every_row(results))
    charts = out / "speed.svg", out / "speed.png"
    for path in charts:
        path.unlink(missing_ok=True)  # An earlier run's chart must not pass for this one's.
    if any(row.fastest(PEERS) for row in results.headline_rows):
        from bench import chart  # Matplotlib takes longer to load than a tuning run may last.

        chart.draw(results, *charts)
    print(overview, f"The whole report is in {out}.", sep="\n")
