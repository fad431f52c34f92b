"""poolkit cases."""

import json
import re
import shutil
import zlib
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from poolkit._arrays import dtype_named
from poolkit.cli import _files
from poolkit.cli._case_inputs import inputs_of, values
from poolkit.cli._case_tables import Case, cases_of
from poolkit.cli._check_folder import flags_of
from poolkit.cli._files import Array
from poolkit.cli._job import compute, read_forward
from poolkit.cli._layout import Layout
from poolkit.cli._operators import OPERATORS
from poolkit.cli._parser import MANIFEST
from poolkit.cli._problems.reductions import Maximum

_USUAL_TYPES = ("float32", "float16", "bfloat16")
_LIST_OF_NUMBERS = re.compile(r"\[[-\d.,\s]+\]")  # Each is put on one line.
_SPECIFIED_TYPES = {"max_pool": _USUAL_TYPES[:2], "roi_pool": _USUAL_TYPES[:2]}


def _write_case(flags: Namespace, case: Case, layout: Layout, type_name: str) -> dict[str, Any]:
    """Returns its part of the manifest."""
    entry, axes, dtype = OPERATORS[flags.operator], layout.spatial_axes, dtype_named(type_name)
    name, suffix = f"{case.name}-{type_name}", ".bin" if flags.raw else ".npy"
    (flags.out / name).mkdir()

    def save(role: str, planar: Array) -> dict[str, Any]:
        stored = planar if role == "boxes" else layout.to_stored(planar)
        _files.write(flags.out / name / f"{role}{suffix}", stored, ())
        return {"file": f"{name}/{role}{suffix}", "shape": stored.shape, "dtype": stored.dtype.name}

    # A case's numbers do not depend on which others are written.
    random = np.random.default_rng([flags.seed, zlib.crc32(case.name.encode())])
    arrays = inputs_of(random, case, entry.problem, axes, dtype)
    inputs = {role: save(role, array) for role, array in arrays.items()}
    options = case.options
    if "indices" in inputs:
        options = options | {"output_size": list(case.shape[-axes:])}
    record = {"name": name, "aim": case.aim, "options": options, "inputs": inputs}
    record["actual"] = f"{name}/actual{suffix}"
    suite = {"operator": flags.operator, "layout": layout.name, "spatial_axes": axes}

    if entry.result == "gradient":
        inputs["grad_output"] = inputs["x"]  # Until the forward pass has given its shape.
        forward = read_forward(flags_of(flags.out, suite, record))
        y = forward.compute()
        gradient = values(random, y.shape, dtype, case.fill if case.fill == "negative" else "plain")
        inputs["grad_output"] = save("grad_output", gradient)
        if isinstance(forward, Maximum):
            inputs |= {"y": save("y", y), "y_indices": save("y_indices", forward.indices())}
    return record | {"golden": save("golden", compute(flags_of(flags.out, suite, record)).result)}


def write_cases(flags: Namespace) -> int:
    entry, folder = OPERATORS[flags.operator], Path(flags.out)
    axes = entry.spatial_axes or flags.spatial_axes or 2
    if flags.spatial_axes not in (None, axes):
        raise ValueError(f"--spatial-axes is {flags.spatial_axes}, but {flags.operator} has {axes}")
    if flags.seed < 0:
        raise ValueError(f"--seed is {flags.seed}, but must not be negative")
    types = dict.fromkeys(flags.dtype or _SPECIFIED_TYPES.get(flags.operator, _USUAL_TYPES))
    existed = folder.exists()
    if existed and any(folder.iterdir()):
        raise ValueError(f"{folder}: is not empty, so no cases are written into it")

    folder.mkdir(parents=True, exist_ok=True)
    layout = Layout(flags.layout, axes)
    try:
        cases = [_write_case(flags, c, layout, t) for t in types for c in cases_of(entry, axes)]
        manifest = {"operator": flags.operator, "layout": layout.name, "spatial_axes": axes}
        text = json.dumps(manifest | {"seed": flags.seed, "cases": cases}, indent=1) + "\n"
        text = _LIST_OF_NUMBERS.sub(lambda match: json.dumps(json.loads(match[0])), text)
        _files.replace(folder / MANIFEST, (), memoryview(text.encode()))
    except Exception:
        for written in list(folder.iterdir()) if existed else [folder]:
            shutil.rmtree(written)
        raise
    print(f"{folder}: {len(cases)} cases of {flags.operator}, listed in {MANIFEST}")
    print(f"Save each output as {Path(cases[0]['actual']).name} in its case's folder, then run:")
    print(f"poolkit check {folder}")
    return 0
