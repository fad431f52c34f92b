"""Plans a call on real tensors, and runs it on PyTorch's threads or its current CUDA stream."""

import ctypes
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from poolkit import _native
from poolkit._call import Planner
from poolkit._tensors import HUGE_BYTES, address_of_new, check_one_gpu, describe, dtype_of, launch
from poolkit.torch._dispatcher import empty_on_cpu

#: In the planner's order, under the names that errors give them.
Inputs: TypeAlias = Mapping[str, Tensor | None]

Prepared = TypeVar("Prepared")

_MOST_REMEMBERED = 256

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
    """A plan for tensors like `inputs`. It keeps no tensor, so it may run many times.

    Args:
        results: Models for the results.
        densify: Runs on a contiguous copy of the first input.
    """

    def __init__(
        self,
        planner: Planner,
        inputs: Inputs,
        results: Sequence[Tensor],
        *,
        densify: bool = False,
    ) -> None:
        self._plan = planner(
            [None if tensor is None else describe(name, tensor) for name, tensor in inputs.items()],
            [describe("the result", tensor) for tensor in results],
            _native.Implementation.tuned,
        )
        self._results = [
            (tuple(desc.shape), tuple(desc.strides), dtype_of(desc)) for desc in self._plan.results
        ]
        self._on_cuda = results[0].is_cuda
        self._is_small = not self._on_cuda and all(one.nbytes < HUGE_BYTES for one in results)
        self._densify = densify
        self.is_tuned = self._plan.kernel_name != "reference"

    def run(self, first: Tensor, *rest: Tensor | None) -> Any:
        """Gives one result as itself and several as a tuple, as a schema has them."""
        if self._densify:
            first = first.contiguous()
        if self._on_cuda:
            check_one_gpu([first, *rest])
        addresses, results = [first.data_ptr()], []
        for tensor in rest:
            addresses.append(0 if tensor is None else tensor.data_ptr())
        for shape, strides, dtype in self._results:
            if self._is_small:
                results.append(result := empty_on_cpu(shape, strides, dtype))
                addresses.append(result.data_ptr())
            else:
                results.append(result := first.new_empty_strided(shape, strides, dtype=dtype))
                addresses.append(address_of_new(result))
        launch(self._plan, addresses, _executor(torch.get_num_threads()), first)
        return result if len(results) == 1 else tuple(results)


def _signature(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_cuda


def remembered(prepare: Callable[..., Prepared]) -> Callable[..., Prepared]:
    """Caches a function of options and of tensors' types, shapes and strides.

    A model repeats a few problems, and describing one to the library is most of a small call.
    Options must be plain Python values by now: a number held in a tensor would be keyed by shape.
    """
    answers: dict[tuple[Any, ...], Prepared] = {}

    @functools.wraps(prepare)
    def recall(*arguments: Any) -> Prepared:
        parts: list[Any] = [_native.simd_target()]
        for argument in arguments:
            kind = type(argument)
            if kind is Tensor:  # The usual case, spelled out for speed.
                argument = argument.dtype, argument.shape, argument.stride(), argument.is_cuda
            elif kind is list:
                of_tensors = argument and hasattr(argument[0], "is_cuda")
                argument = tuple(map(_signature, argument) if of_tensors else argument)
            elif hasattr(argument, "is_cuda"):
                argument = _signature(argument)
            parts.append(argument)
        key = tuple(parts)
        try:
            return answers[key]
        except KeyError:
            pass
        if len(answers) >= _MOST_REMEMBERED:
            answers.clear()
        answers[key] = answer = prepare(*arguments)
        return answer

    return recall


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
