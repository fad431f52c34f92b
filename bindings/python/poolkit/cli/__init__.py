"""The poolkit command. docs/command-line.md is its manual."""

import sys
from collections.abc import Sequence

from poolkit.cli._check import check
from poolkit.cli._info import info
from poolkit.cli._parser import make_parser
from poolkit.cli._run import run
from poolkit.cli._signals import ending_on_interrupt

__all__ = ["main"]

_COMMANDS = {"run": run, "check": check, "info": info}
_BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status: 0, 1 for a failed check, 2 for bad input."""
    try:
        flags = make_parser().parse_args(arguments)
        with ending_on_interrupt():
            return _COMMANDS[flags.command](flags)
    except (ValueError, TypeError, ImportError) as error:
        reason = str(error)
    except MemoryError as error:
        reason = f"out of memory: {error}"
    print("poolkit:", " ".join(reason.splitlines()), file=sys.stderr)
    return _BAD_INPUT
