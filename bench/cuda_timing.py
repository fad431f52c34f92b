"""Times work on a GPU, without the cost of Python or of launching it."""

import statistics
from collections.abc import Callable

import torch

Call = Callable[[], object]

_CALLS_PER_GRAPH = 5
_REPLAYS = 7
_COPY_BYTES = 1 << 30
"""Far beyond any L2 cache."""


def seconds_per_call(call: Call) -> float:
    """Replay a CUDA graph of several calls, and give the median time of one."""
    call()  # Loads the kernels, which must not happen during a capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(_CALLS_PER_GRAPH):
            call()
    graph.replay()
    marks = [torch.Event("cuda", enable_timing=True) for _ in range(_REPLAYS + 1)]
    marks[0].record()
    for mark in marks[1:]:
        graph.replay()
        mark.record()
    marks[-1].synchronize()
    milliseconds = [marks[i].elapsed_time(marks[i + 1]) for i in range(_REPLAYS)]
    return statistics.median(milliseconds) / 1000 / _CALLS_PER_GRAPH


def copy_bandwidth() -> float:
    """Give the bytes read plus the bytes written per second in a large copy."""
    source = torch.zeros(_COPY_BYTES, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * _COPY_BYTES / seconds_per_call(lambda: target.copy_(source))
