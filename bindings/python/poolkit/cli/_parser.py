"""The command's verbs, the flags that all operators share, and the help."""

import argparse
import functools
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import poolkit
from poolkit.cli import _spellings
from poolkit.cli._files import TYPE_NAMES
from poolkit.cli._layout import LAYOUT_NAMES
from poolkit.cli._operators import BASE_OPERATORS, OPERATORS, Entry, add_file
from poolkit.cli._problems.derived import INDEX_KINDS
from poolkit.cli._problems.reductions import Maximum
from poolkit.cli._problems.windows import MaxPool

MANIFEST = "manifest.json"

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_FILES_HELP = f"""\
A name that ends in .npy is a NumPy file. Any other is a raw dump in this machine's byte
order, and needs its shape and type stated: {", ".join(TYPE_NAMES[:4])},
{", ".join(TYPE_NAMES[4:])}."""
_COMMANDS = {
    "run": "compute a result and save it",
    "check": "judge an output, or a folder of them; exit 0 on a pass, 1 on a fail",
}
_FOLDER = "DIR"


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**settings, formatter_class=formatter, allow_abbrev=False)
        self.register("type", float, _spellings.real)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see '{self.prog} --help'")


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in _PLOT_SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text} must end in one of {', '.join(_PLOT_SUFFIXES)}")
    return Path(text)


def _example(command: str, name: str) -> str:
    entry, result_flag = OPERATORS[name], "--out" if command == "run" else "--actual"
    line = f"poolkit {command} {name} {entry.example} {result_flag} {entry.example_result}"
    # Lines break only before a flag.
    unbroken = line.replace(" ", "\0").replace("\0--", " --")
    parts = textwrap.wrap(unbroken, 72, break_on_hyphens=False)
    return " \\\n      ".join(parts).replace("\0", " ")


def _add_page(pages: Any, name: str, summary: str, examples: Iterable[str]) -> Parser:
    epilog = "examples:\n" + "\n".join(f"  {line}" for line in examples)
    page: Parser = pages.add_parser(name, help=summary, description=summary, epilog=epilog)
    return page


def _add_layout(group: Any, flag: str, what: str, **settings: Any) -> None:
    group.add_argument(
        flag, type=_spellings.layout_name, choices=LAYOUT_NAMES, help=what, **settings
    )


def _add_report(parser: Parser) -> None:
    what = "exact, specification or a limit for MERE (default: exact, unless the operator sums)"
    parser.add_argument("--threshold", type=_spellings.threshold, metavar="T", help=what)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    what = f"draw an error map: {', '.join(_PLOT_SUFFIXES)}"
    parser.add_argument("--plot", type=_picture, metavar="FILE", help=what)


def _add_operator(parser: Parser, command: str, entry: Entry) -> None:
    files = parser.add_argument_group("files", _FILES_HELP)
    options = parser.add_argument_group("operator")
    parser.set_defaults(entry=entry, spatial_axes=entry.spatial_axes, index_kind="plane")
    needs_x = entry.result != "gradient" or issubclass(entry.problem, Maximum)
    what = "the input" if needs_x else "the forward input; --x-shape alone will do"
    add_file(files, "--x", what, required=needs_x)
    entry.add_flags(files, options)
    if entry.result == "gradient":
        what = "the gradient of the forward result"
        add_file(files, "--grad-output", what, "that result's", "that result's")
    if entry.result == "indices" and entry.problem is MaxPool:
        what = "what an index counts in (default: plane)"
        options.add_argument("--index-kind", choices=INDEX_KINDS, help=what)
    if command == "run":
        what = "the result; an existing file is replaced only on success"
        files.add_argument("--out", type=Path, required=True, metavar="FILE", help=what)
    else:
        add_file(files, "--actual", "the output to judge", "the result's", "the result's")
        _add_report(parser)
    what = "the order of axes: NCHW and NCDHW (default), or NHWC and NDHWC"
    _add_layout(files, "--layout", what, default="planar")
    _add_layout(files, "--output-layout", "the result's, if it differs")


def _add_folder(parser: Parser) -> None:
    parser.prog = f"poolkit check {_FOLDER}"
    parser.usage = "%(prog)s [options]"
    parser.set_defaults(command="check_folder")
    parser.add_argument("folder", type=Path, metavar=_FOLDER, help=argparse.SUPPRESS)
    what = "leave out the cases that match, such as 'nan-*'"
    parser.add_argument("--skip", nargs="+", action="extend", default=[], metavar="NAME", help=what)
    parser.add_argument("--case", metavar="NAME", help="print this case's full report instead")
    what = "the type of every output, such as int32 for raw indices (default: its golden's)"
    types = {"type": _spellings.type_name, "choices": TYPE_NAMES, "metavar": "TYPE"}
    parser.add_argument("--actual-dtype", help=what, **types)  # type: ignore[arg-type]
    _add_report(parser)


def _add_cases(parser: Parser) -> None:
    parser.add_argument("operator", choices=OPERATORS, metavar="OPERATOR", help="as for run")
    what = "a new or empty folder"
    parser.add_argument("--out", type=Path, required=True, metavar=_FOLDER, help=what)
    what = "default: those of the operator's specification, or float32, float16 and bfloat16"
    types = {"type": _spellings.type_name, "choices": TYPE_NAMES[:4], "metavar": "TYPE"}
    parser.add_argument("--dtype", nargs="+", help=what, **types)  # type: ignore[arg-type]
    _add_layout(parser, "--layout", "the order of axes in every file", default="planar")
    what = "for an operator that has a choice (default: 2)"
    parser.add_argument("--spatial-axes", type=int, choices=(1, 2, 3), help=what)
    parser.add_argument("--raw", action="store_true", help="write raw .bin dumps, not .npy files")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


@functools.cache
def make_parser() -> Parser:
    examples = [*(_example(command, "roi_align") for command in _COMMANDS), "poolkit info"]
    parser = Parser(
        prog="poolkit",
        description="Computes pooling operators on files, and checks other kernels against them.\n"
        "Bad input gives exit status 2.",
        epilog="\n  ".join(["examples:", *examples]),
    )
    parser.add_argument("--version", action="version", version=f"poolkit {poolkit.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for command, summary in _COMMANDS.items():
        page = _add_page(commands, command, summary, (_example(command, n) for n in BASE_OPERATORS))
        operators = page.add_subparsers(dest="operator", required=True, metavar="OPERATOR")
        for name, entry in OPERATORS.items():
            examples = [_example(command, name)]
            _add_operator(_add_page(operators, name, entry.summary, examples), command, entry)
        if command == "check":
            summary = "judge a kernel's outputs in a folder that poolkit cases wrote"
            _add_folder(_add_page(operators, _FOLDER, summary, ["poolkit check suite"]))
    summary = "write inputs and goldens that aim at the usual bugs of an operator's kernels"
    examples = ["poolkit cases roi_align --dtype fp16 --raw --out halves"]
    _add_cases(_add_page(commands, "cases", summary, examples))
    summary = "print the version, the SIMD target, the threads and the optional parts"
    info = _add_page(commands, "info", summary, ["poolkit info --json"])
    info.add_argument("--json", action="store_true", help="print it as JSON")
    return parser


def _names_a_folder(arguments: Sequence[str]) -> bool:
    """Whether the arguments of check are those of a folder, even one named as an operator is."""
    first = next((word for word in arguments if not word.startswith("-")), None)
    if first in (None, _FOLDER) or any(re.match("--(x|actual(?!-dtype))", w) for w in arguments):
        return False
    wants_help = not {"-h", "--help"}.isdisjoint(arguments)
    return first not in OPERATORS or (Path(first, MANIFEST).exists() and not wants_help)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    words = list(_spellings.with_lists_split(arguments))
    if words[:1] == ["check"] and _names_a_folder(words[1:]):
        words.insert(1, _FOLDER)
    return make_parser().parse_args(words)
