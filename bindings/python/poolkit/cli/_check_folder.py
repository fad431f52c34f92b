"""poolkit check of a folder that poolkit cases wrote."""

import fnmatch
import json
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from poolkit.cli._check import as_json, check, place_in_words
from poolkit.cli._files import Source
from poolkit.cli._job import INPUTS, Job, compute
from poolkit.cli._operators import OPERATORS
from poolkit.cli._parser import MANIFEST, parse
from poolkit.cli._problems.base import spell
from poolkit.cli._verdict import judge
from poolkit.testing import compare


def flags_of(folder: Path, suite: dict[str, Any], case: dict[str, Any]) -> Namespace:
    """Those that check one case of a manifest."""
    options = case["options"] | {"layout": suite["layout"]}
    if OPERATORS[suite["operator"]].spatial_axes is None:
        options["spatial_axes"] = suite["spatial_axes"]
    for name in case["inputs"].keys() & INPUTS:
        file, shape, dtype = (case["inputs"][name][key] for key in ("file", "shape", "dtype"))
        options |= {name: folder / file, f"{name}_shape": list(shape), f"{name}_dtype": dtype}
    options["actual"] = folder / case["actual"]
    return parse(
        ["check", suite["operator"], *(w for item in options.items() for w in spell(*item))]
    )


def _read_manifest(folder: Path) -> dict[str, Namespace]:
    """Each case's flags, with the Source of its golden."""
    path, cases = folder / MANIFEST, {}
    if not path.is_file():
        raise ValueError(f"{folder}: is no operator, and no folder that poolkit cases wrote")
    try:
        suite = json.loads(path.read_text("utf-8-sig"))
        for case in suite["cases"]:
            cases[case["name"]] = flags = flags_of(folder, suite, case)
            golden = case["golden"]
            flags.golden = Source(
                "golden", folder / golden["file"], golden["shape"], golden["dtype"]
            )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path}: is not as poolkit cases wrote it: {error!r}") from None
    return cases


def _verified_job(flags: Namespace) -> Job:
    """The golden is computed anew, so the stored one shows if a harness wrote over an input."""
    job = compute(flags)
    if not compare(flags.golden.read(), job.output_layout.to_stored(job.result)):
        raise flags.golden.refusal("is not the result of its inputs; write the cases again")
    return job


def _row(flags: Namespace) -> dict[str, Any]:
    if not flags.actual.exists():
        return {"status": "missing", "finding": f"no {flags.actual.name}"}
    try:
        job = _verified_job(flags)
        verdict = judge(flags, job)
    except ValueError as error:
        return {"status": "unreadable", "finding": str(error)}
    facts = [verdict.note] if verdict.comparison is None else verdict.where
    findings = [f"{'; '.join(facts)}."] if facts else []
    findings += [verdict.diagnosis.message] if verdict.diagnosis else []
    if verdict.comparison is not None and not (verdict or findings):
        findings = [f"worst at {place_in_words(job.problem, verdict.comparison.worst[0].index)}."]
    row = {"status": "pass" if verdict else "FAIL", "finding": " ".join(findings)}
    return row | as_json(job.problem, verdict)


def _table(rows: dict[str, dict[str, Any]]) -> str:
    def measure(value: Any) -> str:
        return "-" if value is None else f"{float(value):.1e}"

    lines = [("case", "verdict", "MERE", "MARE", "")]
    lines += [
        (name, row["status"], measure(row.get("mere")), measure(row.get("mare")), row["finding"])
        for name, row in rows.items()
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def check_folder(flags: Namespace) -> int:
    cases = _read_manifest(flags.folder)
    for case in cases.values():
        case.threshold, case.json, case.plot = flags.threshold, flags.json, flags.plot
        case.actual_dtype = flags.actual_dtype
    if flags.case is not None:
        if flags.case not in cases:
            raise ValueError(f"--case is {flags.case}, but must be one of {', '.join(cases)}")
        _verified_job(cases[flags.case])
        return check(cases[flags.case])
    if flags.plot is not None:
        raise ValueError("--plot draws one output, so it needs --case")
    if unmatched := [pattern for pattern in flags.skip if not fnmatch.filter(cases, pattern)]:
        raise ValueError(f"--skip has {unmatched[0]}, which matches no case, as 'nan-*' might")
    skipped = {name for pattern in flags.skip for name in fnmatch.filter(cases, pattern)}
    rows = {name: _row(case) for name, case in cases.items() if name not in skipped}
    if not rows:
        raise ValueError("no case is left, so there is nothing to compare")

    counts = Counter(row["status"] for row in rows.values())
    status = 1 if counts["FAIL"] else 0 if counts["pass"] == len(rows) else 2
    if flags.json:
        listed = [{"name": name} | row for name, row in rows.items()]
        report = {"passed": status == 0, "cases": listed, "skipped": sorted(skipped)}
        print(json.dumps(report, indent=2, allow_nan=False))
        return status
    others = {"failed": counts["FAIL"], "missing": counts["missing"]}
    others |= {"unreadable": counts["unreadable"], "skipped": len(skipped)}
    tally = "".join(f", {count} {name}" for name, count in others.items() if count)
    print(_table(rows))
    print(
        f"{('PASS', 'FAIL', 'INCOMPLETE')[status]}: {counts['pass']} of {len(rows)} passed{tally}"
    )
    return status
