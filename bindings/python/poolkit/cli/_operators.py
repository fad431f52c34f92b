"""The operators and their flags. Options are named as the Python functions' arguments are."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from poolkit.cli import _spellings
from poolkit.cli._files import TYPE_NAMES
from poolkit.cli._problems import adaptive, boxes, unpool, windows
from poolkit.cli._problems.base import Operator
from poolkit.cli._problems.reductions import Maximum


def add_file(
    group: Any, flag: str, what: str, shape: str = "", dtype: str = "", required: bool = True
) -> None:
    """`shape` and `dtype` describe the defaults."""
    shape, dtype = (f" (default: {note})" if note else "" for note in (shape, dtype))
    group.add_argument(flag, type=Path, required=required, metavar="FILE", help=what)
    _add_numbers(group, f"{flag}-shape", f"its shape{shape}")
    types = {"type": _spellings.type_name, "choices": TYPE_NAMES, "metavar": "TYPE"}
    group.add_argument(f"{flag}-dtype", **types, help=f"its type{dtype}")


def _add_numbers(group: Any, flags: str, what: str, **settings: Any) -> None:
    usual = {"type": int, "nargs": "+", "metavar": "N", "help": what}
    group.add_argument(*flags.split(), **usual | settings)


def _add_switch(group: Any, flag: str, what: str, default: bool = False) -> None:
    group.add_argument(flag, action=argparse.BooleanOptionalAction, default=default, help=what)


def _add_boxes(files: Any, options: Any, kind: type[boxes.Boxes], axes: str, scales: Any) -> None:
    what = f"rows of {', '.join(kind.COLUMNS)}; text is read too"
    add_file(files, "--boxes", what, f"-1 {len(kind.COLUMNS)}")
    _add_numbers(options, "--output-size", f"bins per box: one number, or {axes}", required=True)
    each = "" if scales == 1 else f": one number, or {axes}"
    what = f"cells of x per unit of box coordinate{each} (default: 1)"
    _add_numbers(
        options, "--spatial-scale", what, type=float, nargs=scales, default=[1.0], metavar="S"
    )


def _add_sampling(options: Any, aligned: bool = False) -> None:
    what = "samples per bin and axis; 0 or less, the default, means ceil(bin size)"
    _add_numbers(options, "--sampling-ratio", what, nargs=None, default=-1)
    what = f"shift boxes by half a cell{', as by default' * aligned}"
    _add_switch(options, "--aligned", what, aligned)


def _add_roi_align(files: Any, options: Any) -> None:
    _add_boxes(files, options, boxes.RoiAlign, "height and width", 1)
    _add_sampling(options)
    what = "the mean of a bin's samples (default), the largest, or ONNX's largest weighted corner"
    options.add_argument("--mode", choices=("avg", "max", "max_corner"), default="avg", help=what)


def _add_roi_align_rotated(files: Any, options: Any) -> None:
    _add_boxes(files, options, boxes.RoiAlignRotated, "height and width", 1)
    _add_sampling(options, aligned=True)
    _add_switch(options, "--radians", "angles are in radians, not degrees")
    _add_switch(options, "--clockwise", "a positive angle turns clockwise on screen")


def _add_roi_align3d(files: Any, options: Any) -> None:
    _add_boxes(files, options, boxes.RoiAlign3d, "depth, height and width", "+")
    _add_sampling(options)


def _add_roi_pool(files: Any, options: Any) -> None:
    _add_boxes(files, options, boxes.RoiPool, "height and width", "+")


def _add_kernel(options: Any) -> None:
    _add_numbers(options, "--kernel-size --ksize", "one number, or one an axis", required=True)
    _add_numbers(options, "--stride --strides", "likewise (default: the kernel size)")


def _add_spatial_axes(options: Any) -> None:
    what = "needed only to read three axes as [N, C, L], not [C, H, W]"
    options.add_argument("--spatial-axes", type=int, choices=(1, 2, 3), help=what)


def _add_windows(options: Any, pad_order: str) -> None:
    _add_kernel(options)
    _add_numbers(options, "--dilation", "likewise (default: 1)", default=[1])
    what = "on both sides: one number, or one an axis; or same, same_lower or valid (default: 0)"
    _add_numbers(options, "--padding", what, type=_spellings.pad_or_rule, default=[0])
    _add_numbers(options, "--pads", f"each side's own, in the specification's order: {pad_order}")
    _add_switch(options, "--ceil-mode", "keep a last, partial window")


def _add_max_pool(files: Any, options: Any) -> None:
    _add_windows(options, "top left bottom right (all leading pads, then all trailing ones)")
    _add_spatial_axes(options)


def _add_avg_pool(files: Any, options: Any) -> None:
    _add_max_pool(files, options)
    _add_switch(options, "--count-include-pad", "count padding in the divisor, as by default", True)
    _add_numbers(options, "--divisor-override", "divide every sum by this instead", nargs=None)


def _add_adaptive_pool(files: Any, options: Any) -> None:
    what = "one number, or one an axis; none keeps an axis"
    _add_numbers(options, "--output-size", what, type=_spellings.size_or_none, required=True)
    _add_spatial_axes(options)


def _add_max_unpool(files: Any, options: Any) -> None:
    what = "each element's position within its channel of the result"
    add_file(files, "--indices", what, "that of x", "int64")
    _add_kernel(options)
    _add_numbers(options, "--padding", "likewise (default: 0)", default=[0])
    what = "likewise (default: (in - 1) * stride + kernel size - 2 * padding)"
    _add_numbers(options, "--output-size", what)
    _add_spatial_axes(options)


def _add_max_pool3d_grad(files: Any, options: Any) -> None:
    _add_windows(options, "front and back of D, of H and of W")


class Entry(NamedTuple):
    summary: str
    problem: type[Operator]
    add_flags: Callable[[Any, Any], None]
    #: None if a flag or the input decides.
    spatial_axes: int | None
    example: str
    example_result: str
    result: Literal["values", "indices", "gradient"] = "values"


BASE_OPERATORS = {
    "roi_align": Entry(
        "pool boxes by bilinear sampling",
        boxes.RoiAlign,
        _add_roi_align,
        2,
        "--x x.npy --boxes b.npy --output-size 7 7 --spatial-scale 0.25 --sampling-ratio 2",
        "y.npy",
    ),
    "roi_align_rotated": Entry(
        "pool rotated boxes by bilinear sampling",
        boxes.RoiAlignRotated,
        _add_roi_align_rotated,
        2,
        "--x x.npy --boxes rotated.csv --output-size 7 --spatial-scale 1/4",
        "turned.npy",
    ),
    "roi_align3d": Entry(
        "pool boxes of a volume by trilinear sampling",
        boxes.RoiAlign3d,
        _add_roi_align3d,
        3,
        "--x video.npy --boxes cubes.npy --output-size 2 4 4 --spatial-scale 1 1/2 1/2",
        "crops.npy",
    ),
    "roi_pool": Entry(
        "take the maximum of each bin of each box",
        boxes.RoiPool,
        _add_roi_pool,
        2,
        "--x x.npy --boxes b.npy --output-size 7 --spatial-scale 0.25 0.125",
        "bins.npy",
    ),
    "max_pool": Entry(
        "take the maximum of each 1-D, 2-D or 3-D window",
        windows.MaxPool,
        _add_max_pool,
        None,
        "--x x.bin --x-shape 2 16 32 32 --x-dtype bfloat16 "
        "--kernel-size 3 --stride 2 --pads 0 0 1 1",
        "pooled.bin",
    ),
    "max_pool3d_grad": Entry(
        "the gradient of 3-D max pooling, from its input",
        windows.SpecifiedMaxPool3d,
        _add_max_pool3d_grad,
        3,
        "--x video.npy --grad-output dy.npy --kernel-size 3 --stride 2 --padding same",
        "dx.npy",
        "gradient",
    ),
    "avg_pool": Entry(
        "take the mean of each 1-D, 2-D or 3-D window",
        windows.AvgPool,
        _add_avg_pool,
        None,
        "--x x.npy --kernel-size 3 --stride 1 --padding 1 --no-count-include-pad",
        "means.npy",
    ),
    "adaptive_avg_pool": Entry(
        "average to a given size",
        adaptive.AdaptiveAvgPool,
        _add_adaptive_pool,
        None,
        "--x x.npy --output-size 1",
        "global.npy",
    ),
    "adaptive_max_pool": Entry(
        "take maxima to a given size",
        adaptive.AdaptiveMaxPool,
        _add_adaptive_pool,
        None,
        "--x x.npy --output-size none 7",
        "rows.npy",
    ),
    "max_unpool": Entry(
        "put maxima back where they came from, among zeros",
        unpool.MaxUnpool,
        _add_max_unpool,
        None,
        "--x maxima.npy --indices indices.npy --kernel-size 2",
        "sparse.npy",
    ),
}


def _with_other_results(name: str, entry: Entry) -> Iterator[tuple[str, Entry]]:
    yield name, entry
    if entry.result == "gradient":
        return
    if issubclass(entry.problem, Maximum):
        changes: dict[str, Any] = {"summary": f"the indices of {name}", "result": "indices"}
        yield f"{name}_indices", entry._replace(**changes, example_result="where.npy")
    example = f"{entry.example} --grad-output grad_{entry.example_result}"
    changes = {"summary": f"the gradient of {name}", "result": "gradient", "example": example}
    yield f"{name}_backward", entry._replace(**changes, example_result="dx.npy")


OPERATORS = dict(item for base in BASE_OPERATORS.items() for item in _with_other_results(*base))
