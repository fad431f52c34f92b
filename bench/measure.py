"""Checks and times every library, type and thread count of one problem, in shared turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import poolkit
from bench import timing
from bench.case import Case, Runner, Workload
from bench.check import check, expected_results
from bench.entries import OPERATORS
from bench.libraries import Peer, floor
from bench.results import Row, Time
from bench.storage import Storage

_HOPELESS = 1.2
"""A configuration is dropped once another of the same library is this many times faster."""


def race(
    entrants: Mapping[timing.Key, Sequence[Runner]], rounds: int, budget_seconds: float
) -> dict[timing.Key, Time]:
    """Time every configuration of every entrant in turns, and keep each entrant's fastest."""
    rivals = {runner: runners for runners in entrants.values() for runner in runners}

    def fastest(runners: Sequence[Runner], timings: Mapping[Runner, timing.Timing]) -> Time:
        return min(
            Time(timings[r].seconds * r.counted_share(), len(timings[r].samples), r.configuration)
            for r in runners
        )

    def is_hopeless(runner: Runner, timings: Mapping[Runner, timing.Timing]) -> bool:
        best_sample = min(timings[runner].samples) * runner.counted_share()
        return best_sample > _HOPELESS * fastest(rivals[runner], timings).seconds

    timings = timing.interleave(
        {runner: runner.run for runner in rivals},
        rounds=rounds,
        turn_seconds=0.004,
        budget_seconds=budget_seconds,
        before_turn=lambda runner: runner.before_turn(),
        is_hopeless=is_hopeless,
    )
    return {key: fastest(runners, timings) for key, runners in entrants.items() if runners}


@dataclass(frozen=True)
class Variant:
    """A way to run poolkit."""

    simd: str
    offset: int

    def __str__(self) -> str:
        return f"{self.simd}+{self.offset}" if self.offset else self.simd

    def plan(self, case: Case[Any], threads: int) -> Runner:
        """A plan keeps the settings that it was made under, so they can be put back."""
        usual = poolkit.simd_target(), poolkit.get_num_threads()
        poolkit.set_simd_target(self.simd)
        poolkit.set_num_threads(threads)
        runner = case.ours()
        poolkit.set_simd_target(usual[0])
        poolkit.set_num_threads(usual[1])
        return runner


@dataclass(frozen=True)
class Contest:
    """Who takes part in a run, and for how long."""

    #: The first is "poolkit" in the results, and the peers get its alignment.
    variants: Sequence[Variant]
    peers: Mapping[str, Peer]
    with_floor: bool
    types: Sequence[str]
    #: The most first.
    threads: Sequence[int]
    rounds: int
    budget_seconds: float

    def measure(self, operator: str, workload: Workload, layout: str) -> Iterator[Row]:
        """Give a row for each type and thread count."""
        entry, offset = OPERATORS[operator], self.variants[0].offset
        types = [type for type in self.types if type in entry.types]
        cases = {type: entry(workload, Storage(type, layout, offset)) for type in types}
        if not cases:
            return
        entrants = {
            (library, type, counts): runners
            for type, case in cases.items()
            for library, counts, runners in self._checked(case)
        }
        times = race(entrants, self.rounds, self.budget_seconds)
        for type, case in cases.items():
            for count in self.threads:
                own = {key[0]: t for key, t in times.items() if key[1] == type and count in key[2]}
                sizes = case.input_bytes(), entrants["poolkit", type, (count,)][0].workspace_bytes
                yield Row(operator, workload.name, type, layout, count, *sizes, own)

    def _checked(self, case: Case[Any]) -> Iterator[tuple[str, tuple[int, ...], list[Runner]]]:
        expected = expected_results(case)
        for library, counts, runners in self._entrants(case, sum(r.nbytes for r in expected)):
            for runner in runners:
                runner.before_turn()
                results = runner.run()
                if library != "floor":
                    check(case, library, results, expected)
            yield library, counts, runners

    def _entrants(
        self, case: Case[Any], result_bytes: int
    ) -> Iterator[tuple[str, tuple[int, ...], list[Runner]]]:
        """List each library with the thread counts that its runners stand for."""
        aligned = {case.storage.offset: case}
        for variant in self.variants:
            if variant.offset not in aligned:
                storage = replace(case.storage, offset=variant.offset)
                aligned[variant.offset] = type(case)(case.w, storage)
            name = "poolkit" if variant is self.variants[0] else str(variant)
            yield from (
                (name, (n,), [variant.plan(aligned[variant.offset], n)]) for n in self.threads
            )
        for name, peer in self.peers.items():
            for counts in self._peer_threads(case, name):
                yield name, counts, list(peer.runners(case, counts[0]))
        for count in self.threads if self.with_floor else ():
            yield "floor", (count,), list(floor.runners(case.bytes_to_read(), result_bytes, count))

    def _peer_threads(self, case: Case[Any], peer: str) -> list[tuple[int, ...]]:
        """Keep the run short by timing a peer only where that can tell something."""
        if case.storage.type != "float32":
            return [(self.threads[0],)] if case.peers_in_half_types else []
        if peer in case.serial_peers:
            return [tuple(self.threads)]
        return [(count,) for count in self.threads]
