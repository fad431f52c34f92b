"""Checks and times every library, type and thread count of one problem, in shared turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from bench import timing
from bench.compare.cases import Case, RegionCase
from bench.compare.check import check, expected_results
from bench.compare.libraries import Library, Runner, floor, poolkit
from bench.compare.results import Row, Time


@dataclass(frozen=True)
class Effort:
    """How long to measure; see timing.interleave."""

    rounds: int
    budget_seconds: float
    turn_seconds: float = 0.005


class _Contender(NamedTuple):
    library: str
    type: str
    threads: int


def _fastest(runners: list[Runner], effort: Effort) -> Runner:
    if len(runners) == 1:
        return runners[0]
    trial = timing.interleave(
        {runner: runner.run for runner in runners},
        rounds=2,
        turn_seconds=effort.turn_seconds / 2,
        budget_seconds=effort.budget_seconds / 20,
    )
    return min(runners, key=lambda runner: min(trial[runner].samples) * runner.counted_share())


def _time_of(runner: Runner, time: timing.Timing) -> Time:
    return Time(time.seconds * runner.counted_share(), len(time.samples), runner.configuration)


def _prepare(
    case: Case, dtype: str, threads: Sequence[int], peers: Mapping[str, Library], effort: Effort
) -> dict[_Contender, Runner]:
    # No peer has half-precision ROI kernels or gradients that sum in float32.
    with_peers = dtype == "float32" or case.operator == "max_pool"
    libraries = {"poolkit": poolkit, **(peers if with_peers else {})}
    expected = expected_results(case)
    chosen = {}
    for count in threads:
        torch.set_num_threads(count)
        for name, library in libraries.items():
            runners = list(library.runners(case, count))
            for runner in runners:
                check(case, name, runner.run(), expected)
            if runners:
                chosen[_Contender(name, dtype, count)] = _fastest(runners, effort)
        floors = list(floor.runners(case, count))
        chosen[_Contender("floor", dtype, count)] = _fastest(floors, effort)
    return chosen


def measure(
    case: Case,
    types: Sequence[str],
    threads: Sequence[int],
    peers: Mapping[str, Library],
    effort: Effort,
) -> list[Row]:
    """Give a row for each type and thread count of a float32 case."""
    typed = {dtype: case.to(getattr(torch, dtype)) for dtype in types}
    runners: dict[_Contender, Runner] = {}
    for dtype in types:
        runners |= _prepare(typed[dtype], dtype, threads, peers, effort)
    timings = timing.interleave(
        {contender: runner.run for contender, runner in runners.items()},
        rounds=effort.rounds,
        turn_seconds=effort.turn_seconds,
        budget_seconds=effort.budget_seconds,
        before_turn=lambda contender: torch.set_num_threads(contender.threads),
    )

    def row(dtype: str, count: int) -> Row:
        one = typed[dtype]
        inputs = one.maps if isinstance(one, RegionCase) else [one.x]
        times = {
            who.library: _time_of(runners[who], time)
            for who, time in timings.items()
            if (who.type, who.threads) == (dtype, count)
        }
        workspace = runners[_Contender("poolkit", dtype, count)].workspace_bytes
        problem = case.operator, case.workload.name, dtype, case.layout, count
        return Row(*problem, sum(x.nbytes for x in inputs), workspace, times)

    return [row(dtype, count) for dtype in types for count in threads]
