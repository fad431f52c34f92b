"""What `run` and `check` share: from the flags to a problem and its result."""

import dataclasses
import re
from argparse import Namespace
from dataclasses import dataclass

from poolkit.cli._files import Array, Source
from poolkit.cli._layout import Layout
from poolkit.cli._problems import Problem

_SPECIFICATION_NAMES = {"orig_x": "x", "orig_y": "grad_output", "grads": "grad_output"}


@dataclass(frozen=True)
class Job:
    problem: Problem
    #: In planar order.
    result: Array
    inputs: list[Source]
    layout: Layout
    output_layout: Layout


def source_of(flags: Namespace, name: str) -> Source:
    path, shape, dtype = (getattr(flags, name + suffix) for suffix in ("", "_shape", "_dtype"))
    return Source("--" + name.replace("_", "-"), path, shape, dtype)


def _spatial_axes(flags: Namespace, x: Array) -> int:
    if flags.spatial_axes is not None:
        return int(flags.spatial_axes)
    sizes = flags.kernel_size if "kernel_size" in flags else flags.output_size
    if len(sizes) > 1:
        return min(len(sizes), 3)
    return {2: 1, 5: 3}.get(x.ndim, 2)  # Rank 3 is [C, H, W], as in the specification.


def _blame(error: Exception, sources: dict[str, Source], layout: Layout) -> ValueError:
    """A refusal opens with the argument at fault. Where that came from a file, this names it."""
    cause = re.sub(r"^\w+: ", "", str(error))
    subject = re.split(r"[ \[]", cause)[0]
    name = _SPECIFICATION_NAMES.get(subject, subject)
    if name not in sources:
        return ValueError(cause)
    reordered = layout.name != "planar" and name != "boxes" and re.search(r"shape|^\w+\[", cause)
    return sources[name].refusal(cause + (" (shapes are in planar order)" if reordered else ""))


def compute(flags: Namespace) -> Job:
    kind: type[Problem] = flags.problem
    fields = {field.name: getattr(flags, field.name) for field in dataclasses.fields(kind)}
    sources = {name: source_of(flags, name) for name in fields if f"{name}_shape" in flags}
    x = fields["x"] = sources["x"].read()
    if "boxes" in sources:
        fields["boxes"] = sources["boxes"].read(raw_shape=[-1, 5])
    if "grad_output" in sources:
        fields["grad_output"] = sources["grad_output"].read(raw_dtype=x.dtype.name)
    if "indices" in sources:
        fields["indices"] = sources["indices"].read(raw_shape=x.shape, raw_dtype="int64")

    axes = fields["spatial_axes"] = _spatial_axes(flags, x)
    layout = Layout(flags.layout, axes)
    problem = kind(**fields).rearranged(layout.to_planar)
    try:
        result = problem.compute()
    except (ValueError, TypeError) as error:
        raise _blame(error, sources, layout) from None
    output_layout = Layout(flags.output_layout or flags.layout, axes)
    return Job(problem, result, list(sources.values()), layout, output_layout)
