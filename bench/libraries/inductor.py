"""torch.compile's default back end, on one operator. A call includes the compiled code's guards."""

from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import torch
import torch._functorch.config

from bench.case import Case, Runner
from bench.libraries.pytorch import with_tensors

# A gradient's row runs one backward pass many times, which may then not reuse its buffers.
torch._functorch.config.donated_buffer = False


def version() -> str:
    """It is part of PyTorch."""
    return str(torch.__version__)


def _compiled(method: Any) -> Callable[..., Any]:
    # Compilations pile up on a code object, slowing its guards until a limit stops them.
    own = FunctionType(method.__code__.replace(), method.__globals__, argdefs=method.__defaults__)
    return partial(torch.compile(own, fullgraph=True, dynamic=False), method.__self__)


def runners(case: Case[Any], threads: int) -> Iterator[Runner]:
    """Compile at the first run, for that thread count. The loops suit either layout as it is."""
    if case.compilable:
        twin: Any = with_tensors(case)
        twin.torch_forward = _compiled(twin.torch_forward)
        set_threads = partial(torch.set_num_threads, threads)
        yield Runner("compiled", twin.pytorch(torch)["direct"], before_turn=set_threads)
