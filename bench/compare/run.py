"""Measures the rows that the command line selects."""

import argparse
import importlib
import itertools
import os
import platform
import re
import sys
from pathlib import Path

from bench import timing, workloads
from bench.compare import scaling, table
from bench.compare.cases import make_case, workloads_of
from bench.compare.libraries import Library, floor, poolkit
from bench.compare.measure import measure
from bench.compare.names import PEERS
from bench.compare.results import Results


def _processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def _largest_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max(int(size.read_text().strip().removesuffix("K")) for size in sizes) * 1024


def run(options: argparse.Namespace) -> Results:
    """Measure, and report progress on stderr."""
    timing.keep_freed_memory()
    timing.warm_heap(int(options.heap * 2**30))
    peers: dict[str, Library] = {
        name: importlib.import_module(f"bench.compare.libraries.{name}") for name in options.peers
    }
    cache_bytes = _largest_cache_bytes()
    cores = len(os.sched_getaffinity(0))
    setting = {
        "Machine": f"{_processor()}, {cores} cores, {cache_bytes >> 20} MiB of last-level cache",
        "Workloads": options.file.name,
        "poolkit": poolkit.version(),
        **{PEERS[name]: peer.version() for name, peer in peers.items()},
        "Floor": floor.version(),
    }
    results = Results(setting, cache_bytes)
    file = workloads.load(options.file)
    for operator in options.operators:
        for workload, layout in itertools.product(workloads_of(operator, file), options.layouts):
            if options.workloads and workload.name not in options.workloads:
                continue
            case = make_case(operator, workload, layout)
            rows = measure(
                case, options.types, options.threads, peers, options.rounds, options.budget
            )
            print(*map(table.line, rows), sep="\n", file=sys.stderr)
            results.rows += rows
    if options.scaling:
        for layout in options.layouts:
            results.growth += scaling.growth(layout, max(options.threads))
        results.tiny_call_seconds = scaling.tiny_call_seconds(options.build)
    return results
