"""The names and the flags that several commands share."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

TYPES = ("float32", "float16", "bfloat16")
#: Only forward max pooling has kernels for these, and they are timed when they are named.
VALUE_TYPES = ("uint8", "int8", "float64")
LAYOUTS = ("planar", "channels_last")
PEERS = {
    "pytorch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "onednn": "oneDNN",
    "inductor": "Inductor",
}
#: Inductor compiles for seconds on every row, so it runs only when it is named.
USUAL_PEERS = [name for name in PEERS if name != "inductor"]


def add_common(parser: ArgumentParser, rounds: int) -> None:
    """Add the flags of every command."""
    add = parser.add_argument
    file = Path(__file__).with_name("workloads.json")
    add("--file", type=Path, default=file, help="the workloads (default: bench/workloads.json)")
    add("--rounds", type=int, default=rounds, help="turns for each side (default: %(default)s)")
    add("--out", type=Path, default="build/results", help="where to write (default: %(default)s)")


def add_row_filters(parser: ArgumentParser, types: Sequence[str], more: Sequence[str] = ()) -> None:
    """Add the flags of the commands that time the entries."""
    add = parser.add_argument
    add("--operators", nargs="*", metavar="NAME", help="only these keys of bench.entries.OPERATORS")
    add("--workloads", nargs="+", metavar="NAME", help="only these entries of the file")
    add(
        "--types",
        nargs="*",
        choices=(*TYPES, *more),
        default=types,
        help=f"default: {' '.join(types)}",
    )
    add("--layouts", nargs="*", choices=LAYOUTS, default=LAYOUTS, help="default: both")
    add("--budget", type=float, default=0.3, help="seconds that end a side's turns (default: 0.3)")


def add_job_filters(parser: ArgumentParser, threads: int) -> None:
    """Add the flags of the commands that time a list of jobs inside a framework."""
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="only the rows whose table/name matches")
    add("--threads", type=int, default=threads, help="default: %(default)s")
