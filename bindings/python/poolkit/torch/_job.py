"""Plans a call on real tensors, and runs it on PyTorch's threads or its current CUDA stream."""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from poolkit import _native
from poolkit._call import Planner
from poolkit._tensors import check_one_gpu, describe, empty, launch

#: In the planner's order, under the names that errors give them.
Inputs: TypeAlias = Mapping[str, Tensor | None]

_TUNED = _native.Implementation.tuned

# The search from PyTorch's extension module covers the libraries that it links.
_PARALLEL_FOR = ctypes.cast(ctypes.CDLL(torch._C.__file__).torch_parallel_for, ctypes.c_void_p)


@functools.cache
def _executor(threads: int) -> _native.Executor:
    return _native.torch_executor(_PARALLEL_FOR.value or 0, threads)


def plan_on_host(planner: Planner, inputs: Inputs) -> _native.Plan:
    """Checks a call and sizes its results, whatever the tensors' device. It reads no data."""
    descs = [
        None if tensor is None else describe(name, tensor, on_host=True)
        for name, tensor in inputs.items()
    ]
    return planner(descs, [], _native.Implementation.reference)


class Job:
    """A planned call. Without `results`, run() allocates those that the plan asks for."""

    def __init__(self, planner: Planner, inputs: Inputs, results: Sequence[Tensor] = ()) -> None:
        self._plan = planner(
            [None if tensor is None else describe(name, tensor) for name, tensor in inputs.items()],
            [describe("the result", tensor) for tensor in results],
            _TUNED,
        )
        self._inputs = list(inputs.values())
        self._results = results

    @property
    def is_tuned(self) -> bool:
        return self._plan.kernel_name != "reference"

    def run(self) -> Sequence[Tensor]:
        first = self._inputs[0]
        assert first is not None
        results = self._results or [empty(desc, first) for desc in self._plan.results]
        operands = [*self._inputs, *results]
        if first.is_cuda:
            check_one_gpu(operands)
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in operands]
        launch(self._plan, addresses, _executor(torch.get_num_threads()), first)
        return results


def empty_like(
    model: Tensor, shape: Sequence[int], channels_last: bool, dtype: torch.dtype | None = None
) -> Tensor:
    layout = torch.contiguous_format
    if channels_last:
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
    return torch.empty(shape, dtype=dtype or model.dtype, device=model.device, memory_format=layout)


def has_fixed_shape(*tensors: Tensor | None) -> bool:
    """Whether the library can plan for them: under torch.compile, sizes may be symbols."""
    sizes = (size for t in tensors if t is not None for size in (*t.shape, *t.stride()))
    return not any(isinstance(size, torch.SymInt) for size in sizes)
