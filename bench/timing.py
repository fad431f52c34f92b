"""The timer: several calls in one process, on equal terms. It needs Linux and glibc."""

import ctypes
import gc
import mmap
import os
import statistics
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Call = Callable[[], object]

_SLOW_SECONDS = 0.05
"""Beside a call this long, waking threads and filling caches cost nothing that shows."""


@dataclass
class Timing:
    """The duration of each measured call, in seconds."""

    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The median. Unlike the minimum, it does not reward whoever got more samples."""
        return statistics.median_low(self.samples)


def keep_freed_memory() -> None:
    """Make malloc reuse large blocks, as the arenas of inference runtimes do.

    Otherwise a library that allocates its result pays a page fault per 4 KiB on every call, which
    can take longer than its kernel, while one that owns an arena does not.
    """
    trim_threshold, mmap_max = -1, -4  # M_TRIM_THRESHOLD and M_MMAP_MAX in <malloc.h>
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)


def warm_heap(size: int) -> None:
    """Fault in heap pages ahead, after `keep_freed_memory`, asking for huge ones.

    glibc often cannot fit an aligned block into the hole that the same call left, so PyTorch's
    first several results each land on new pages.
    """
    libc = ctypes.CDLL(None)
    libc.valloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.valloc(ctypes.c_size_t(size)))
    if not block:
        raise MemoryError(f"could not allocate {size} bytes")
    libc.madvise(block, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
    ctypes.memset(block, 1, size)
    libc.free(block)


def _is_running(thread: Path) -> bool:
    try:
        return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    except (FileNotFoundError, ProcessLookupError):  # It has exited.
        return False


def wait_until_idle(limit_seconds: float = 10.0) -> None:
    """Return once every other thread of the process is asleep."""
    own = str(threading.get_native_id())
    deadline = time.monotonic() + limit_seconds
    for thread in Path("/proc/self/task").iterdir():
        while thread.name != own and _is_running(thread):
            if time.monotonic() > deadline:
                raise RuntimeError("a worker thread never sleeps; is OMP_WAIT_POLICY active?")
            os.sched_yield()


def _time_once(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _turn(call: Call, turn_seconds: float) -> list[float]:
    wait_until_idle()
    first = _time_once(call)
    if first > _SLOW_SECONDS:
        return [first]
    deadline = time.perf_counter() + turn_seconds
    samples = [_time_once(call)]
    while time.perf_counter() + samples[-1] < deadline:
        samples.append(_time_once(call))
    return samples


def interleave(
    calls: Mapping[Key, Call],
    *,
    rounds: int = 5,
    turn_seconds: float = 0.01,
    budget_seconds: float = 1.0,
    before_turn: Callable[[Key], object] = lambda _: None,
    is_hopeless: Callable[[Key, Mapping[Key, Timing]], bool] = lambda *_: False,
) -> dict[Key, Timing]:
    """Time calls that have each run once already, in turns, so that drift touches all alike.

    A turn starts when the previous library's workers have stopped spinning. Its first call wakes
    its own workers and is not counted; more follow for ``turn_seconds``. A call whose samples add
    up to ``budget_seconds``, or that is hopeless after a round, sits out the remaining ones.
    """
    timings = {key: Timing() for key in calls}
    order = list(calls)
    gc.disable()
    try:
        for _ in range(rounds):
            for key in order:
                if sum(timings[key].samples) < budget_seconds:
                    before_turn(key)
                    timings[key].samples += _turn(calls[key], turn_seconds)
            order = [key for key in reversed(order) if not is_hopeless(key, timings)]
    finally:
        gc.enable()
    return timings
