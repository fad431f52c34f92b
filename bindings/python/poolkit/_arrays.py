"""Borrows the memory of NumPy arrays and of other DLPack producers, and makes new ones."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

import numpy as np

from poolkit import _native
from poolkit._boxes import NUMPY_JOINER
from poolkit._native import Executor, Plan, TensorDesc
from poolkit._operand import Operand, addresses_of


class Library(Protocol):
    """What a call needs from the array library that its first argument belongs to."""

    def allocate(self, desc: TensorDesc, like: Any) -> Operand:
        """An uninitialised result on the device of `like`."""

    def run(
        self, plan: Plan, operands: Sequence[Operand | None], executor: Executor, like: Any
    ) -> None:
        """Runs with a workspace from the library's allocator."""

    def deliver(self, result: Operand) -> Any:
        """An allocated result, once written, as one of the library's own arrays."""


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy builds it anew on each use, which takes microseconds.


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            import ml_dtypes
        except ImportError:
            raise ModuleNotFoundError("bfloat16 needs a package: pip install ml_dtypes") from None
        return cast(np.dtype[Any], np.dtype(ml_dtypes.bfloat16))
    return np.dtype(name)


def borrow_numpy(name: str, array: np.ndarray[Any, Any], writable: bool) -> Operand:
    if np.ndarray is not type(array) and np.ma.isMaskedArray(array):
        raise TypeError(f"{name} is a masked array, but must be a plain one: use its filled()")
    if writable and not array.flags.writeable:
        raise ValueError(f"{name} is read-only, but must be writable")
    size, memory = max(array.itemsize, 1), array
    whole_strides = not any(stride % size for stride in array.strides)
    # The library could use unaligned data in place, but only with its scalar loops.
    if not (whole_strides and array.dtype.isnative and array.flags.aligned):
        memory = array.astype(array.dtype.newbyteorder("="))
    strides = [stride // size for stride in memory.strides]
    desc = TensorDesc(name, _name_of(memory.dtype), memory.shape, strides, False)
    return Operand(desc, memory.ctypes.data, array, memory)


def _is_mutable(array: Any) -> bool:
    """DLPack cannot always tell: before 1.0 it had no flag for it, and JAX still sets none."""
    is_bare = not hasattr(array, "__getitem__") and not hasattr(array, "__setitem__")
    try:
        if hasattr(array, "__setitem__"):
            array[:0] = array[:0]
            return True
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
        return "dltensor_versioned" in repr(capsule) or is_bare
    except TypeError:  # From the assignment, or from a producer older than these arguments.
        return is_bare
    except (ValueError, RuntimeError, BufferError):
        return False


def borrow_dlpack(name: str, array: Any, writable: bool) -> Operand:
    device, cpu = array.__dlpack_device__()[0], 1
    if device != cpu:
        raise TypeError(
            f"{name} is on DLPack device type {int(device)}, but must be on the CPU; "
            "on a GPU, pass a PyTorch tensor"
        )
    desc, address, owner = _native.import_dlpack(name, array)
    if not writable:
        return Operand(desc, address, array, owner)
    if _is_mutable(array):
        with contextlib.suppress(TypeError):
            desc, address, owner = _native.import_writable_dlpack(name, array)
            return Operand(desc, address, array, owner)
    raise ValueError(f"{name} is read-only, but must be writable")


class NumPy:
    def allocate(self, desc: TensorDesc, like: Any) -> Operand:
        return self._empty(desc, dtype_named(desc.dtype))

    def run(
        self, plan: Plan, operands: Sequence[Operand | None], executor: Executor, like: Any
    ) -> None:
        workspace = np.empty(plan.workspace_size(executor), np.uint8)
        plan.run(addresses_of(operands), workspace.ctypes.data, workspace.size, executor, 0)

    def deliver(self, result: Operand) -> Any:
        return result.array

    @staticmethod
    def _empty(desc: TensorDesc, dtype: np.dtype[Any]) -> Operand:
        shape = desc.shape
        strides = [stride * dtype.itemsize for stride in desc.strides] if all(shape) else None
        array: np.ndarray[Any, Any] = np.ndarray(shape, dtype, strides=strides)
        return Operand(desc, array.ctypes.data, array)


class DLPackConsumer(NumPy):
    """A library with a from_dlpack(), through which it adopts memory that NumPy allocated."""

    def __init__(self, from_dlpack: Callable[[Any], Any]) -> None:
        self._from_dlpack = from_dlpack

    def allocate(self, desc: TensorDesc, like: Any) -> Operand:
        # Only the size of an element matters here, so bfloat16 needs no ml_dtypes.
        return self._empty(desc, np.dtype("uint16" if desc.dtype == "bfloat16" else desc.dtype))

    def deliver(self, result: Operand) -> Any:
        return self._from_dlpack(_native.export_dlpack(result.desc, result.address, result.array))


def _is_tensor(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def borrow(name: str, array: Any, *, writable: bool = False) -> Operand:
    """The memory of an array of any library. The error messages call it `name`."""
    if isinstance(array, np.ndarray):
        return borrow_numpy(name, array, writable)
    if _is_tensor(array):
        from poolkit._tensors import borrow_tensor

        return borrow_tensor(name, array, writable)
    if hasattr(array, "__dlpack__"):
        return borrow_dlpack(name, array, writable)
    raise TypeError(
        f"{name} is of type {type(array).__name__}, but must be a NumPy array, a PyTorch tensor "
        "or another array that supports DLPack"
    )


def borrow_boxes(
    name: str, boxes: Any, like: Any = None, *, columns: int = 5, dtype: str | None = None
) -> Operand:
    """Boxes of any form. A list goes to the device of the array `like`, and takes `dtype`."""
    if not isinstance(boxes, list | tuple):
        return borrow(name, boxes)
    tensor = next(filter(_is_tensor, [like, *boxes[:1]]), None)
    if tensor is None:
        rows = NUMPY_JOINER.rows(name, boxes, columns)
        typed = rows.astype(dtype_named(dtype)) if dtype else rows
    else:
        from poolkit._tensors import joiner_on

        rows = joiner_on(tensor.device).rows(name, boxes, columns)
        typed = rows.to(getattr(sys.modules["torch"], dtype)) if dtype else rows
    # The kernels read boxes as float32, so only a narrower type would move them.
    if typed.itemsize < 4 and (abs(typed - rows) > 0).any():
        raise ValueError(f"{name} has numbers that {dtype} would round, but must not")
    return borrow(name, typed)


def library_of(array: Any) -> Library:
    if isinstance(array, np.ndarray):
        return NumPy()
    if _is_tensor(array):
        from poolkit._tensors import PyTorch

        return PyTorch()
    if hasattr(array, "__array_namespace__"):
        return DLPackConsumer(array.__array_namespace__().from_dlpack)
    package = sys.modules.get(type(array).__module__.partition(".")[0])
    from_dlpack = getattr(package, "from_dlpack", None)
    return NumPy() if from_dlpack is None else DLPackConsumer(from_dlpack)
