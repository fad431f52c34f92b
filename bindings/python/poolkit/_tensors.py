"""Borrows and allocates PyTorch's memory, for the plain functions and for poolkit.torch alike."""

import ctypes
import functools
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from poolkit._boxes import Joiner, as_float64
from poolkit._native import Executor, Plan, TensorDesc, advise_huge_pages
from poolkit._operand import Operand, addresses_of

#: Two huge pages: anything smaller may hold no whole one.
HUGE_BYTES = 4 << 20


@functools.cache
def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def dtype_of(desc: TensorDesc) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, desc.dtype)
    return dtype


def describe(name: str, tensor: Tensor, *, on_host: bool = False) -> TensorDesc:
    on_cuda = tensor.is_cuda and not on_host
    return TensorDesc(name, _name_of(tensor.dtype), tensor.shape, tensor.stride(), on_cuda)


def address_of_new(tensor: Tensor) -> int:
    """Asks for huge pages, as NumPy does: faults on small ones take longer than most kernels."""
    address = tensor.data_ptr()
    if tensor.nbytes >= HUGE_BYTES and tensor.is_cpu:
        advise_huge_pages(address, tensor.nbytes)
    return address


class _Scratch(threading.local):
    """A workspace for small calls, which take less time than allocating a tensor does."""

    SIZE = 64 << 10

    def __init__(self) -> None:
        self._memory = ctypes.create_string_buffer(self.SIZE)
        self.address = ctypes.addressof(self._memory)


_scratch = _Scratch()


def launch(plan: Plan, addresses: list[int], executor: Executor, like: Tensor) -> None:
    """Runs with PyTorch's allocator for any larger workspace and, on a GPU, its current stream."""
    size = plan.workspace_size(executor)
    if size <= _Scratch.SIZE and not like.is_cuda:
        plan.run(addresses, _scratch.address, size, executor, 0)
        return
    # The allocator orders reuse by stream, so the workspace may be freed while the GPU needs it.
    workspace = like.new_empty(size, dtype=torch.uint8) if size else None
    address = 0 if workspace is None else address_of_new(workspace)
    if like.is_cuda:
        with torch.cuda.device(like.device):
            plan.run(addresses, address, size, executor, torch.cuda.current_stream().cuda_stream)
    else:
        plan.run(addresses, address, size, executor, 0)


def check_one_gpu(tensors: Iterable[object]) -> None:
    """The library tells a GPU from the CPU, but not one GPU from another."""
    devices = {str(tensor.device) for tensor in tensors if isinstance(tensor, Tensor)}
    if len(devices) > 1:
        raise TypeError(f"the tensors are on {' and '.join(sorted(devices))}, but must be on one")


def joiner_on(device: torch.device) -> Joiner:
    """Tensors stay tensors throughout, so that tracers follow them."""

    def convert(name: str, boxes: Any, columns: int) -> Tensor:
        if isinstance(boxes, list | tuple) and boxes and all(isinstance(b, Tensor) for b in boxes):
            boxes = torch.stack(boxes) if all(b.shape == (columns,) for b in boxes) else boxes
        if not isinstance(boxes, Tensor):
            return torch.from_numpy(as_float64(name, boxes, columns)).to(device)
        # bfloat16 cannot count images beyond 256.
        return boxes if boxes.dtype in (torch.float32, torch.float64) else boxes.float()

    def prepend(corners: Tensor, image: int) -> Tensor:
        # Not torch.cat, from which TorchScript's ONNX exporter would drop an empty column.
        return torch.nn.functional.pad(corners, (1, 0), value=image)

    return Joiner(convert, prepend, torch.cat)


def needs_derivative(tensor: Tensor) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def _is_traced(tensor: Tensor) -> bool:
    """Such a trace would hold the allocation of a result, and nothing that fills it."""
    return (
        torch.jit.is_tracing()
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
    )


def borrow_tensor(name: str, tensor: Tensor, writable: bool) -> Operand:
    if needs_derivative(tensor):
        raise TypeError(
            f"{name} requires grad, but this function records none: "
            "use poolkit.torch for autograd, or pass its detach()"
        )
    if not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(f"{name} is on {tensor.device}, but must be on cpu or cuda")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} is a sparse, nested or opaque tensor, but must be a strided one")
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} is a {type(tensor).__name__}, but must be a plain tensor: use poolkit.torch"
        )
    if _is_traced(tensor):
        raise RuntimeError(f"{name} is being traced or transformed, which needs poolkit.torch")
    if writable:
        if tensor.is_neg():
            raise ValueError(f"{name} is a negated view, but must be writable in place")
        # Autograd must learn of the write, in case it has saved the old values.
        torch.autograd.graph.increment_version(tensor)
    else:
        tensor = tensor.resolve_neg()
    return Operand(describe(name, tensor), tensor.data_ptr(), tensor)


class PyTorch:
    def allocate(self, desc: TensorDesc, like: Tensor) -> Operand:
        try:
            tensor = like.new_empty_strided(desc.shape, desc.strides, dtype=dtype_of(desc))
        except RuntimeError as error:
            raise MemoryError(f"could not allocate {desc.dtype}{desc.shape}") from error
        return Operand(desc, address_of_new(tensor), tensor)

    def run(
        self, plan: Plan, operands: Sequence[Operand | None], executor: Executor, like: Tensor
    ) -> None:
        if like.is_cuda:
            check_one_gpu(operand.array for operand in operands if operand)
        launch(plan, addresses_of(operands), executor, like)

    def deliver(self, result: Operand) -> Tensor:
        tensor: Tensor = result.array
        return tensor
