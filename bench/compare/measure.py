"""Checks and times every library, type and thread count of one problem, in shared turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch

from bench import timing
from bench.compare.cases import Case, RegionCase
from bench.compare.check import check, expected_results
from bench.compare.libraries import Library, Runner, floor, poolkit
from bench.compare.results import Row, Time

_TURN_SECONDS = 0.004
_HOPELESS = 1.2
"""A configuration is dropped once another of the same library is this many times faster."""


@dataclass(eq=False)
class _Entry:
    """One configuration of one library, with its samples so far."""

    library: str
    type: str
    threads: Sequence[int]
    """The thread counts that it stands for. It runs with the first."""
    runner: Runner
    times: timing.Timing = field(default_factory=timing.Timing)

    @property
    def seconds(self) -> float:
        return self.times.seconds * self.runner.counted_share()

    def is_hopeless(self, entries: Sequence["_Entry"]) -> bool:
        """Whether even its best sample is far behind another configuration's median."""
        own = self.library, self.type, self.threads
        rivals = [one for one in entries if (one.library, one.type, one.threads) == own]
        best_sample = min(self.times.samples) * self.runner.counted_share()
        return best_sample > _HOPELESS * min(one.seconds for one in rivals)


def _thread_groups(case: Case, dtype: str, peer: str, threads: list[int]) -> list[list[int]]:
    """Keep the run short by timing a peer only where that can tell something."""
    if dtype != "float32":  # No peer has half-precision ROI kernels that sum in float32.
        return [threads[:1]] if case.operator == "max_pool" else []
    if peer == "pytorch" and isinstance(case, RegionCase):  # torchvision's kernels are serial.
        return [threads]
    return [[count] for count in threads]


def _checked_entries(
    case: Case, dtype: str, threads: list[int], peers: Mapping[str, Library]
) -> Iterator[_Entry]:
    expected = expected_results(case)
    libraries: dict[str, Library] = {"poolkit": poolkit, **peers, "floor": floor}
    for name, library in libraries.items():
        each_count = [[count] for count in threads]
        for group in _thread_groups(case, dtype, name, threads) if name in peers else each_count:
            torch.set_num_threads(group[0])
            for runner in library.runners(case, group[0]):
                results = runner.run()
                if library is not floor:
                    check(case, name, results, expected)
                yield _Entry(name, dtype, group, runner)


def _time(entries: list[_Entry], rounds: int, budget_seconds: float) -> None:
    for _ in range(rounds):
        turns = timing.interleave(
            {one: one.runner.run for one in entries if sum(one.times.samples) < budget_seconds},
            rounds=1,
            turn_seconds=_TURN_SECONDS,
            before_turn=lambda entry: torch.set_num_threads(entry.threads[0]),
        )
        for entry, turn in turns.items():
            entry.times.samples += turn.samples
        entries = [entry for entry in reversed(entries) if not entry.is_hopeless(entries)]


def _row(case: Case, dtype: str, threads: int, entries: Sequence[_Entry]) -> Row:
    best: dict[str, _Entry] = {}
    for entry in entries:
        if entry.type == dtype and threads in entry.threads:
            best[entry.library] = min(
                entry, best.get(entry.library, entry), key=lambda e: e.seconds
            )
    return Row(
        case.operator,
        case.workload.name,
        dtype,
        case.layout,
        threads,
        sum(x.nbytes for x in (case.maps if isinstance(case, RegionCase) else [case.x])),
        best["poolkit"].runner.workspace_bytes,
        {
            name: Time(entry.seconds, len(entry.times.samples), entry.runner.configuration)
            for name, entry in best.items()
        },
    )


def measure(
    case: Case,
    types: Sequence[str],
    threads: Sequence[int],
    peers: Mapping[str, Library],
    rounds: int,
    budget_seconds: float,
) -> list[Row]:
    """Give a row for each type and thread count of a float32 case."""
    counts = sorted(set(threads), reverse=True)
    typed = {dtype: case.to(getattr(torch, dtype)) for dtype in types}
    entries = [
        entry for dtype in typed for entry in _checked_entries(typed[dtype], dtype, counts, peers)
    ]
    _time(entries, rounds, budget_seconds)
    return [_row(typed[dtype], dtype, count, entries) for dtype in typed for count in counts]
