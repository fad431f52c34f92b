"""Ctrl-C ends the command at once, and leaves no partial file."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def _handling(usual: Any, handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    """Takes only signals that have the `usual` handler, so an ignored one stays ignored."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if on_main_thread and signal.getsignal(number) == usual]
    for number in taken:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual)


def ending_on_interrupt() -> contextlib.AbstractContextManager[None]:
    """Python's own handler would wait for the running kernel to return."""
    return _handling(signal.default_int_handler, signal.SIG_DFL, signal.SIGINT)


def removing_on_signal(path: Path) -> contextlib.AbstractContextManager[None]:
    def remove_and_end(number: int, frame: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    return _handling(signal.SIG_DFL, remove_and_end, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
