"""poolkit check."""

import dataclasses
import io
import json
import math
from argparse import Namespace
from typing import Any

from poolkit.cli._diagnosis import Diagnosis, blame_summation_order, find_confusion
from poolkit.cli._files import describe, replace
from poolkit.cli._job import compute, source_of
from poolkit.cli._problems import Problem
from poolkit.testing import Comparison, compare

_MEASURES = ("mere", "mere_threshold", "mare", "mare_threshold", "nan_mismatches", "inf_mismatches")


def _place(problem: Problem, index: tuple[int, ...]) -> dict[str, Any]:
    """An index of the result, by the names of its axes."""
    outer, spatial = problem.AXIS_NAMES
    *leading, channel = index[: -problem.spatial_axes]
    place = {outer: leading[0]} if leading else {}
    return place | {"channel": channel, spatial: index[-problem.spatial_axes :]}


def _for_json(number: float) -> float | str:
    return number if math.isfinite(number) else str(number)  # JSON has no NaN or inf.


def _as_json(problem: Problem, comparison: Comparison | None, diagnosis: Diagnosis | None) -> str:
    report: dict[str, Any] = {"passed": bool(comparison), **dict.fromkeys(_MEASURES), "worst": []}
    if comparison is not None:
        report |= {name: _for_json(getattr(comparison, name)) for name in _MEASURES}
        report["worst"] = [
            _place(problem, difference.index)
            | {name: _for_json(getattr(difference, name)) for name in ("actual", "golden", "error")}
            for difference in comparison.worst
        ]
    report["diagnosis"] = None if diagnosis is None else dataclasses.asdict(diagnosis)
    return json.dumps(report, indent=2, allow_nan=False)


def _as_text(problem: Problem, comparison: Comparison) -> str:
    def locate(index: tuple[int, ...]) -> str:
        return ", ".join(f"{name} {value}" for name, value in _place(problem, index).items())

    return comparison.report(locate)


def check(flags: Namespace) -> int:
    job = compute(flags)
    expected = job.output_layout.to_stored(job.result)
    source = source_of(flags, "actual")
    stored = source.read(raw_shape=expected.shape, raw_dtype=expected.dtype.name)

    if stored.shape != expected.shape:
        # It is a kernel's fault if a confusion accounts for it, and otherwise the wrong file.
        mismatch = f"is {describe(stored)}, but the result is {describe(expected)}"
        comparison, text = None, f"FAIL: {source.path} {mismatch}"
        diagnosis = find_confusion(job, stored, None)
        if diagnosis is None:
            raise source.refusal(mismatch)
    else:
        actual = job.output_layout.to_planar(stored)
        comparison = compare(actual, job.result, dtype=job.result.dtype)
        text, diagnosis = _as_text(job.problem, comparison), None
        if not comparison:
            diagnosis = blame_summation_order(job, actual, comparison)
            diagnosis = diagnosis or find_confusion(job, stored, comparison)

    if flags.plot is not None and comparison is not None:
        from poolkit.cli._plot import save_error_map

        picture = io.BytesIO()
        save_error_map(job.problem, comparison, picture, flags.plot.suffix[1:])
        replace(flags.plot, [*job.inputs, source], picture.getbuffer())

    if flags.json:
        print(_as_json(job.problem, comparison, diagnosis))
    else:
        print(text)
        if not comparison:
            print(diagnosis.message if diagnosis else "None of the usual confusions explains it.")
    return 0 if comparison else 1
