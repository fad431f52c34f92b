"""The command's flags and help. Options are named as the Python functions' arguments are."""

import argparse
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import poolkit
from poolkit.cli import _problems
from poolkit.cli._files import TYPE_NAMES
from poolkit.cli._layout import LAYOUT_NAMES

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_FILES_HELP = """\
A name that ends in .npy is a NumPy file. Any other is a raw dump in this machine's byte
order, and needs its shape and type stated."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**settings, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see '{self.prog} --help'")


def _pad_or_rule(text: str) -> int | str:
    try:
        return int(text)
    except ValueError:
        return text.lower()  # The specifications write SAME and VALID.


def size_or_none(text: str) -> int | None:
    """argparse puts this function's name in its refusal."""
    return None if text.lower() == "none" else int(text)


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in _PLOT_SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text} must end in one of {', '.join(_PLOT_SUFFIXES)}")
    return Path(text)


def _add_file(group: Any, flag: str, what: str, shape_note: str = "", type_note: str = "") -> None:
    group.add_argument(flag, type=Path, required=True, metavar="FILE", help=what)
    group.add_argument(
        f"{flag}-shape", type=int, nargs="+", metavar="N", help=f"its shape{shape_note}"
    )
    group.add_argument(
        f"{flag}-dtype", choices=TYPE_NAMES, metavar="TYPE", help=f"its type{type_note}"
    )


def _add_numbers(group: Any, flag: str, what: str, **settings: Any) -> None:
    group.add_argument(flag, **{"type": int, "nargs": "+", "metavar": "N", "help": what} | settings)


def _add_switch(group: Any, flag: str, what: str, default: bool = False) -> None:
    group.add_argument(flag, action=argparse.BooleanOptionalAction, default=default, help=what)


def _add_regions(files: Any, options: Any, scale_count: int | str, scale_note: str) -> None:
    _add_file(files, "--boxes", "[K, 5], rows of batch index, x1, y1, x2, y2", " (default: -1 5)")
    _add_numbers(
        options, "--output-size", "bins per box: one number, or height and width", required=True
    )
    what = f"cells of x per unit of box coordinate{scale_note} (default: 1)"
    _add_numbers(
        options, "--spatial-scale", what, type=float, nargs=scale_count, default=[1.0], metavar="S"
    )


def _add_roi_align(files: Any, options: Any) -> None:
    _add_regions(files, options, 1, "")
    what = "samples per bin and axis; 0 or less, the default, means ceil(bin size)"
    _add_numbers(options, "--sampling-ratio", what, nargs=None, default=-1)
    _add_switch(options, "--aligned", "shift boxes by half a cell")
    what = "the mean of a bin's samples (default), the largest, or ONNX's largest weighted corner"
    options.add_argument("--mode", choices=("avg", "max", "max_corner"), default="avg", help=what)


def _add_roi_pool(files: Any, options: Any) -> None:
    _add_regions(files, options, "+", ": one number, or height and width")


def _add_kernel(options: Any) -> None:
    _add_numbers(options, "--kernel-size", "one number, or one an axis", required=True)
    _add_numbers(options, "--stride", "likewise (default: the kernel size)")


def _add_spatial_axes(options: Any) -> None:
    what = "needed only to read three axes as [N, C, L], not [C, H, W]"
    options.add_argument("--spatial-axes", type=int, choices=(1, 2, 3), help=what)


def _add_windows(options: Any, pad_order: str) -> None:
    _add_kernel(options)
    _add_numbers(options, "--dilation", "likewise (default: 1)", default=[1])
    padding = options.add_mutually_exclusive_group()
    what = "on both sides: one number, or one an axis; or same, same_lower or valid (default: 0)"
    _add_numbers(padding, "--padding", what, type=_pad_or_rule, default=[0])
    _add_numbers(padding, "--pads", f"each side's own, in the specification's order: {pad_order}")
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
    _add_numbers(options, "--output-size", what, type=size_or_none, required=True)
    _add_spatial_axes(options)


def _add_max_unpool(files: Any, options: Any) -> None:
    what = "each element's position within its channel of the result"
    _add_file(files, "--indices", what, " (default: that of x)", " (default: int64)")
    _add_kernel(options)
    _add_numbers(options, "--padding", "likewise (default: 0)", default=[0])
    what = "likewise (default: (in - 1) * stride + kernel size - 2 * padding)"
    _add_numbers(options, "--output-size", what)
    _add_spatial_axes(options)


def _add_max_pool3d_grad(files: Any, options: Any) -> None:
    _add_file(
        files, "--grad-output", "the gradient of the forward result", "", " (default: that of x)"
    )
    _add_windows(options, "front and back of D, of H and of W")


class _Operator(NamedTuple):
    summary: str
    problem: type[_problems.Problem]
    add_flags: Callable[[Any, Any], None]
    #: None if a flag or the input decides.
    spatial_axes: int | None
    example: str
    example_result: str


_OPERATORS = {
    "roi_align": _Operator(
        "pool boxes by bilinear sampling",
        _problems.RoiAlign,
        _add_roi_align,
        2,
        "--x x.npy --boxes b.npy --output-size 7 7 --spatial-scale 0.25 --sampling-ratio 2",
        "y.npy",
    ),
    "roi_pool": _Operator(
        "take the maximum of each bin of each box",
        _problems.RoiPool,
        _add_roi_pool,
        2,
        "--x x.npy --boxes b.npy --output-size 7 --spatial-scale 0.25 0.125",
        "bins.npy",
    ),
    "max_pool": _Operator(
        "take the maximum of each 1-D, 2-D or 3-D window",
        _problems.MaxPool,
        _add_max_pool,
        None,
        "--x x.bin --x-shape 2 16 32 32 --x-dtype bfloat16 "
        "--kernel-size 3 --stride 2 --pads 0 0 1 1",
        "pooled.bin",
    ),
    "max_pool3d_grad": _Operator(
        "the gradient of 3-D max pooling, from its input",
        _problems.MaxPool3dGrad,
        _add_max_pool3d_grad,
        3,
        "--x video.npy --grad-output dy.npy --kernel-size 3 --stride 2 --padding same",
        "dx.npy",
    ),
    "avg_pool": _Operator(
        "take the mean of each 1-D, 2-D or 3-D window",
        _problems.AvgPool,
        _add_avg_pool,
        None,
        "--x x.npy --kernel-size 3 --stride 1 --padding 1 --no-count-include-pad",
        "means.npy",
    ),
    "adaptive_avg_pool": _Operator(
        "average to a given size",
        _problems.AdaptiveAvgPool,
        _add_adaptive_pool,
        None,
        "--x x.npy --output-size 1",
        "global.npy",
    ),
    "adaptive_max_pool": _Operator(
        "take maxima to a given size",
        _problems.AdaptiveMaxPool,
        _add_adaptive_pool,
        None,
        "--x x.npy --output-size none 7",
        "rows.npy",
    ),
    "max_unpool": _Operator(
        "put maxima back where they came from, among zeros",
        _problems.MaxUnpool,
        _add_max_unpool,
        None,
        "--x maxima.npy --indices indices.npy --kernel-size 2",
        "sparse.npy",
    ),
}
_COMMANDS = {
    "run": "compute a result and save it",
    "check": "judge an output by the specification's standard; exit 0 on a pass, 1 on a fail",
}


def _example(command: str, name: str) -> str:
    operator, result_flag = _OPERATORS[name], "--out" if command == "run" else "--actual"
    line = f"poolkit {command} {name} {operator.example} {result_flag} {operator.example_result}"
    # Lines break only before a flag.
    unbroken = line.replace(" ", "\0").replace("\0--", " --")
    parts = textwrap.wrap(unbroken, 72, break_on_hyphens=False)
    return " \\\n      ".join(parts).replace("\0", " ")


def _examples(lines: Iterable[str]) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines)


def _add_operator(parser: argparse.ArgumentParser, command: str, operator: _Operator) -> None:
    files = parser.add_argument_group("files", _FILES_HELP)
    options = parser.add_argument_group("operator")
    _add_file(files, "--x", "the input", "", f": {', '.join(TYPE_NAMES)}")
    operator.add_flags(files, options)
    parser.set_defaults(problem=operator.problem, spatial_axes=operator.spatial_axes)
    if command == "run":
        what = "the result; an existing file is replaced only on success"
        files.add_argument("--out", type=Path, required=True, metavar="FILE", help=what)
    else:
        _add_file(files, "--actual", "the output to judge", *[" (default: the result's)"] * 2)
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
        what = f"draw an error map: {', '.join(_PLOT_SUFFIXES)}"
        parser.add_argument("--plot", type=_picture, metavar="FILE", help=what)
    what = "the order of axes: NCHW and NCDHW (default), or NHWC and NDHWC"
    files.add_argument("--layout", choices=LAYOUT_NAMES, default="planar", help=what)
    files.add_argument("--output-layout", choices=LAYOUT_NAMES, help="the result's, if it differs")


def make_parser() -> Parser:
    parser = Parser(
        prog="poolkit",
        description="Computes pooling operators on files, and checks other kernels against them.\n"
        "Bad input gives exit status 2.",
        epilog=_examples(
            [*(_example(command, "roi_align") for command in _COMMANDS), "poolkit info"]
        ),
    )
    parser.add_argument("--version", action="version", version=f"poolkit {poolkit.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for command, summary in _COMMANDS.items():
        epilog = _examples(_example(command, name) for name in _OPERATORS)
        command_parser = commands.add_parser(
            command, help=summary, description=summary, epilog=epilog
        )
        operators = command_parser.add_subparsers(dest="operator", required=True, title="operators")
        for name, operator in _OPERATORS.items():
            operator_parser = operators.add_parser(
                name,
                help=operator.summary,
                description=f"{name}: {operator.summary}",
                epilog=_examples([_example(command, name)]),
            )
            _add_operator(operator_parser, command, operator)
    summary = "print the version, the SIMD target, the threads and the optional parts"
    epilog = _examples(["poolkit info --json"])
    info = commands.add_parser("info", help=summary, description=summary, epilog=epilog)
    info.add_argument("--json", action="store_true", help="print it as JSON")
    return parser
