"""Times every entry on a GPU, beside PyTorch and torchvision."""

import itertools
import math
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

import poolkit
from bench import entries, options, report
from bench.case import Case, Runner
from bench.libraries import pytorch
from bench.measure import race
from bench.report import Bytes, Line, Ratio, Table
from bench.storage import Array, Shape, Storage

_CALLS_PER_RUN = 10
"""They share one launch and one wait, which then take too little time to show."""
_MOST_DIFFERENCE = 1e-3
"""torchvision's GPU kernels fuse multiplies and adds, which moves their samples slightly. Only
float32 is judged, since in a half type it computes even its coordinates in that type."""


@dataclass(frozen=True)
class TensorStorage(Storage):
    """PyTorch's memory, on a GPU or, in a rehearsal, on the CPU."""

    device: str = "cuda"

    def strided(self, shape: Sequence[int], strides: Sequence[int], type: str) -> Array:
        return torch.empty_strided(shape, strides, dtype=getattr(torch, type), device=self.device)

    def normal(self, shape: Shape, layout: str = "", seed: int = 0) -> Array:
        torch.manual_seed(seed)
        return self.empty(shape, layout).normal_()

    def boxes(self, rows: Array) -> Array:
        """torchvision needs them in the features' type."""
        return torch.from_numpy(rows).to(self.device, getattr(torch, self.type))

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def stream(self) -> int:
        return int(torch.cuda.current_stream().cuda_stream) if self.device == "cuda" else 0


def _repeated(runner: Runner, device: str, capturable: bool = True) -> Runner:
    """Replay calls from a CUDA graph, which takes Python and the launches out of their time."""

    def calls() -> None:
        for _ in range(_CALLS_PER_RUN):
            runner.run()

    launch = calls
    if device == "cuda" and capturable:
        runner.run()  # Loads the kernels, which must not happen during a capture.
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=torch.cuda.current_stream()):
            calls()
        launch = graph.replay

    def run(_kept_alive: Runner = runner) -> Sequence[Array]:
        launch()
        torch.get_device_module(device).synchronize()
        return ()

    return replace(runner, run=run, counted_share=lambda: 1 / _CALLS_PER_RUN)


def _copy_bandwidth(storage: TensorStorage, size: int) -> float:
    """Give the bytes read plus the bytes written per second in a copy."""
    source, target = (storage.strided([size], [1], "uint8").zero_() for _ in range(2))
    copy = _repeated(Runner("copy", lambda: [target.copy_(source)]), storage.device)
    return 2 * size / race({"copy": [copy]}, rounds=7, budget_seconds=1)["copy"].seconds


def _difference(ours: Array, theirs: Array) -> float:
    """Give the norm of the difference, relative to the peer's norm. NaN counts as infinite."""
    distance, norm = torch.dist(ours.float(), theirs.float()), theirs.float().norm()
    return float((distance / norm).nan_to_num(math.inf)) if distance else 0.0


def _measure(case: Case[Any], device: str, bandwidth: float, arguments: Namespace) -> Line:
    ours, theirs = case.ours(), list(pytorch.runners(case, torch.get_num_threads()))
    results = ours.run()
    part = case.comparable("pytorch")

    def differences(peer: Runner) -> list[float]:
        pairs = zip(results, peer.run(), strict=True)
        return [_difference(a[part], b[part]) for a, b in pairs if b[part].numel()]

    # The nearest counts, since PyTorch's channels-last gradient of padded averages can be wrong.
    difference = min(map(max, filter(None, map(differences, theirs))), default=None)
    entrants = {
        "poolkit": [_repeated(ours, device)],
        "peer": [_repeated(peer, device, case.capturable) for peer in theirs],
    }
    times = race(entrants, arguments.rounds, arguments.budget)
    seconds, peer = times["poolkit"].seconds, times.get("peer")
    moved = case.bytes_to_read() + sum(result.nbytes for result in results)
    return {
        "Kernel": ours.configuration,
        "poolkit, µs": 1e6 * seconds,
        "Peer, µs": peer and 1e6 * peer.seconds,
        "Speed-up": peer and Ratio(peer.seconds / seconds),
        "Of copy, %": 100 * moved / seconds / bandwidth,
        "Workspace": Bytes(ours.workspace_bytes),
        "Difference": difference,
    }


def add_arguments(parser: ArgumentParser) -> None:
    options.add_common(parser, rounds=5)
    options.add_row_filters(parser, types=("float32", "float16"))
    add = parser.add_argument
    add("--rehearse", action="store_true", help="run on the CPU, without CUDA graphs")
    grow = "grow each batch until its input or output has N elements (default: 2^26; rehearsing, 1)"
    add("--least-elements", type=int, metavar="N", help=grow)


def run(arguments: Namespace) -> None:
    device = "cpu" if arguments.rehearse else "cuda"
    if device == "cuda" and not (poolkit.has_cuda() and torch.cuda.is_available()):
        raise SystemExit(
            "This needs a GPU and poolkit built with -DPOOLKIT_CUDA=ON, or --rehearse."
        )
    if device == "cuda":
        # A gradient runs on its forward pass's stream, and the default one cannot be captured.
        torch.cuda.set_stream(torch.cuda.Stream())
    least = arguments.least_elements or (1 if arguments.rehearse else 2**26)
    operators = list(entries.OPERATORS) if arguments.operators is None else arguments.operators
    problems = list(entries.problems(arguments.file, operators, arguments.workloads))
    # A gibibyte is far beyond any GPU's cache.
    bandwidth = _copy_bandwidth(TensorStorage(device=device), 2 ** (20 if device == "cpu" else 30))

    tables: dict[str, Table] = {}
    failures = []  # Time on a GPU is often short, so the other rows still run.
    for type, layout, (operator, w) in itertools.product(
        arguments.types, arguments.layouts, problems
    ):
        grown = w.batched(math.ceil(least / max(math.prod(w.x), math.prod(w.output_shape))))
        name = f"{operator}/{w.name}/{type}/{layout}"
        try:
            case = entries.OPERATORS[operator](grown, TensorStorage(type, layout, device=device))
            report.progress(name, line := _measure(case, device, bandwidth, arguments))
        except (RuntimeError, ValueError):
            traceback.print_exc()
            failures.append(f"{name} did not run")
            continue
        tables.setdefault(f"{case.title}, {type}, {layout}", []).append({"Name": w.name, **line})
        if type == "float32" and (line["Difference"] or 0) > _MOST_DIFFERENCE:
            failures.append(f"{name} differs from the peer by over {_MOST_DIFFERENCE}")

    setting = {
        "Device": torch.cuda.get_device_name() if device == "cuda" else "the CPU, as a rehearsal",
        "PyTorch": pytorch.version(),
        "Copy bandwidth": f"{bandwidth / 1e9:.0f} GB/s",
    }
    report.publish(arguments.out / "cuda", "The CUDA kernels", setting, tables)
    if failures:
        raise SystemExit("\n".join(failures))
