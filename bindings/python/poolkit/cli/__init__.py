"""The poolkit command. docs/command-line.md is its manual."""

import contextlib
import sys
import traceback
from collections.abc import Iterator, Sequence

import poolkit
from poolkit.cli._cases import write_cases
from poolkit.cli._check import check
from poolkit.cli._check_folder import check_folder
from poolkit.cli._info import info
from poolkit.cli._parser import parse
from poolkit.cli._run import run
from poolkit.cli._signals import ending_on_interrupt

__all__ = ["main"]

_COMPUTING = {"run": run, "check": check, "check_folder": check_folder, "cases": write_cases}
_NO_VERDICT = 2


@contextlib.contextmanager
def _on_one_thread() -> Iterator[None]:
    """If OpenMP cannot start a thread it exits with 1, which would read as a failed kernel."""
    threads = poolkit.get_num_threads()
    poolkit.set_num_threads(1)
    try:
        yield
    finally:
        poolkit.set_num_threads(threads)


def _dispatch(arguments: Sequence[str]) -> int:
    flags = parse(arguments)
    if flags.command == "info":
        return info(flags)
    with ending_on_interrupt(), _on_one_thread():
        return _COMPUTING[flags.command](flags)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status: 0, 1 for a failed kernel, 2 for any trouble."""
    try:
        status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        print(end="", flush=True)
        return status
    except (ValueError, TypeError, ImportError) as error:
        reason = " ".join(str(error).splitlines())
    except MemoryError as error:
        reason = f"out of memory: {error}"
    except OSError as error:
        reason = f"{error.filename or 'standard output'}: {error.strerror}"
        if error.filename is None:
            with contextlib.suppress(OSError):
                sys.stdout.close()  # Or Python would try it again as it exits.
    except Exception:
        reason = f"internal error\n{traceback.format_exc()}"
    with contextlib.suppress(OSError):
        print("poolkit:", reason, file=sys.stderr)
    return _NO_VERDICT
