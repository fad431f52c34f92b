"""poolkit check of one output, and its report."""

import dataclasses
import functools
import io
import json
import math
from argparse import Namespace
from typing import Any

from poolkit.cli._files import replace
from poolkit.cli._job import compute, source_of
from poolkit.cli._problems.base import Problem
from poolkit.cli._verdict import Verdict, judge

_MEASURES = ("mere", "mere_threshold", "mare", "mare_threshold", "nan_mismatches", "inf_mismatches")


def _place(problem: Problem, index: tuple[int, ...]) -> dict[str, Any]:
    """An index of the result, by the names of its axes."""
    outer, spatial = problem.axis_names
    *leading, channel = index[: -problem.spatial_axes]
    place = {outer: leading[0]} if leading else {}
    return place | {"channel": channel, spatial: index[-problem.spatial_axes :]}


def place_in_words(problem: Problem, index: tuple[int, ...]) -> str:
    return ", ".join(f"{name} {value}" for name, value in _place(problem, index).items())


def _for_json(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)  # JSON has no NaN or inf.


def as_json(problem: Problem, verdict: Verdict) -> dict[str, Any]:
    comparison, diagnosis = verdict.comparison, verdict.diagnosis
    report: dict[str, Any] = {"passed": bool(comparison), **dict.fromkeys(_MEASURES), "worst": []}
    if comparison is not None:
        report |= {name: _for_json(getattr(comparison, name)) for name in _MEASURES}
        report["worst"] = [
            _place(problem, difference.index)
            | {name: _for_json(getattr(difference, name)) for name in ("actual", "golden", "error")}
            for difference in comparison.worst
        ]
    report["where"] = verdict.where
    report["diagnosis"] = None if diagnosis is None else dataclasses.asdict(diagnosis)
    return report


def _as_text(problem: Problem, verdict: Verdict) -> str:
    if verdict.comparison is None:
        lines = [f"FAIL: {verdict.note}"]
    else:
        lines = [
            verdict.comparison.report(functools.partial(place_in_words, problem)),
            verdict.note,
        ]
    if verdict.where:
        lines.append(f"Where: {'; '.join(verdict.where)}.")
    if not verdict:
        diagnosis = verdict.diagnosis
        lines.append(
            diagnosis.message if diagnosis else "None of the usual confusions explains it."
        )
    return "\n".join(filter(None, lines))


def check(flags: Namespace) -> int:
    job = compute(flags)
    verdict = judge(flags, job)
    if flags.plot is not None and verdict.comparison is not None:
        from poolkit.cli._plot import save_error_map

        picture = io.BytesIO()
        save_error_map(job.problem, verdict.comparison, picture, flags.plot.suffix[1:])
        replace(flags.plot, [*job.inputs, source_of(flags, "actual")], picture.getbuffer())

    if flags.json:
        print(json.dumps(as_json(job.problem, verdict), indent=2, allow_nan=False))
    else:
        print(_as_text(job.problem, verdict))
    return 0 if verdict else 1
