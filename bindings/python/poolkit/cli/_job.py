"""What `run` and `check` share: from the flags to a problem and its result."""

import contextlib
import dataclasses
import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from poolkit.cli._files import Array, Source
from poolkit.cli._layout import Layout
from poolkit.cli._problems.base import Operator, Problem
from poolkit.cli._problems.derived import Gradient, Indices
from poolkit.cli._problems.reductions import Maximum

_SPECIFICATION_NAMES = {"orig_x": "x", "orig_y": "grad_output", "grads": "grad_output"}
INPUTS = ("x", "boxes", "indices", "grad_output")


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
    if len(sizes) > 3 and "kernel_size" in flags:
        return min(len(sizes) - 2, 3)
    if len(sizes) > 1:
        return min(len(sizes), 3)
    return {2: 1, 5: 3}.get(x.ndim, 2)  # Rank 3 is [C, H, W], as in the specification.


def _without_batch_and_channel(name: str, sizes: list[int], layout: Layout) -> list[int]:
    """The specifications' ksize and strides have an entry for every axis of x."""
    if len(sizes) < 4 or len(sizes) != layout.spatial_axes + 2:
        return sizes
    batch, *rest = sizes
    channel = rest.pop(0 if layout.name == "planar" else -1)
    if (batch, channel) != (1, 1):
        raise ValueError(f"{name} is {sizes}, but must have 1 for N and C, in {layout.name} order")
    return rest


def _options(flags: Namespace, layout: Layout) -> dict[str, Any]:
    names = {field.name for field in dataclasses.fields(flags.entry.problem)} - set(INPUTS)
    options = {name: getattr(flags, name) for name in names}
    options["spatial_axes"] = layout.spatial_axes
    for name in names & {"kernel_size", "stride", "dilation"}:
        options[name] = options[name] and _without_batch_and_channel(name, options[name], layout)
    if options.get("pads") and options["padding"] not in ([0], ["calculated"]):
        raise ValueError("--pads is not allowed with a --padding other than CALCULATED")
    return options


def _sources(flags: Namespace) -> dict[str, Source]:
    return {name: source_of(flags, name) for name in INPUTS if getattr(flags, name, None)}


@contextlib.contextmanager
def _blaming_files(flags: Namespace) -> Iterator[None]:
    """A refusal opens with the argument at fault. Where that came from a file, this names it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        cause = re.sub(r"^\w+: ", "", str(error))
        subject = re.split(r"[ \[]", cause)[0]
        name = _SPECIFICATION_NAMES.get(subject, subject)
        if name not in _sources(flags):
            raise ValueError(cause) from None
        if flags.layout != "planar" and name != "boxes" and re.search(r"shape|^\w+\[", cause):
            cause += " (shapes are in planar order)"
        raise source_of(flags, name).refusal(cause) from None


def _read_x(flags: Namespace) -> Array:
    if flags.x is not None:
        return source_of(flags, "x").read()
    if flags.x_shape is None:
        raise ValueError("--x or --x-shape is required")
    return np.broadcast_to(np.float32(0), flags.x_shape)


def read_forward(flags: Namespace) -> Operator:
    kind, x = flags.entry.problem, _read_x(flags)
    arrays = {"x": x}
    if "boxes" in flags:
        boxes = source_of(flags, "boxes").read([-1, len(kind.COLUMNS)], columns=kind.COLUMNS)
        arrays["boxes"] = boxes.astype(np.float64) if boxes.dtype.kind in "iu" else boxes
    if "indices" in flags:
        arrays["indices"] = source_of(flags, "indices").read(x.shape, "int64")
    layout = Layout(flags.layout, _spatial_axes(flags, x))
    forward: Operator = kind(**arrays, **_options(flags, layout))
    return forward.rearranged(layout.to_planar)


def _read_grad_output(flags: Namespace, forward: Operator, layout: Layout) -> Array:
    with _blaming_files(flags):
        y = layout.to_stored(forward.compute())
    dtype = y.dtype.name if flags.x else flags.x_dtype
    return layout.to_planar(source_of(flags, "grad_output").read(y.shape, dtype))


def compute(flags: Namespace) -> Job:
    forward = read_forward(flags)
    axes = forward.spatial_axes
    layout, output_layout = (
        Layout(n, axes) for n in (flags.layout, flags.output_layout or flags.layout)
    )
    problem: Problem = forward
    if flags.entry.result == "gradient":
        problem = Gradient(axes, forward, _read_grad_output(flags, forward, layout))
    elif flags.entry.result == "indices":
        assert isinstance(forward, Maximum)
        problem = Indices(axes, forward, flags.index_kind)
    with _blaming_files(flags):
        result = problem.compute()
    return Job(problem, result, list(_sources(flags).values()), layout, output_layout)
