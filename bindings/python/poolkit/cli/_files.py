"""Reads and writes arrays: .npy files by their name, boxes as text, and raw dumps otherwise."""

import contextlib
import io
import math
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from poolkit._arrays import dtype_named
from poolkit.cli._box_text import parse_boxes
from poolkit.cli._signals import removing_on_signal

Array: TypeAlias = NDArray[Any]

TYPE_NAMES = ("float32", "float16", "bfloat16", "float64", "uint8", "int8", "int32", "int64")
# What NumPy saves for a bfloat16, a type that the .npy format cannot name.
_TWO_BYTES = np.dtype("V2")
# A signal is handled only between two writes.
_BYTES_A_WRITE = 1 << 20
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json")
_CONTROL_CHARACTER = re.compile(rb"[\0-\x08\x0e-\x1f]")
_LINE_OF_NUMBERS = re.compile(
    rb"""^(\xef\xbb\xbf)?[-+.,;"\[\] \t]*\d[-+.,;"\[\]\deE \t]*\r?$""", re.M
)


def describe(array: Array) -> str:
    return f"{array.dtype.name} {list(array.shape)}"


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _as_bits(array: Array, type_name: str | None) -> Array:
    """Where a language lacks a half type, its numbers are saved as 16-bit integers."""
    if array.dtype.name in ("uint16", "int16") and type_name in ("float16", "bfloat16"):
        return array.view(dtype_named(type_name))
    return array


def _is_text(path: Path, data: bytes) -> bool:
    start = data[:4096]
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return True
    separated = re.search(rb"[,;\s]", start) and not _CONTROL_CHARACTER.search(start)
    return bool(separated and _LINE_OF_NUMBERS.search(start))


@dataclass(frozen=True)
class Source:
    """A file, with the shape and the type that were stated for it."""

    flag: str
    path: Path
    shape: Sequence[int] | None
    dtype: str | None

    def read(
        self,
        raw_shape: Sequence[int] | None = None,
        raw_dtype: str | None = None,
        columns: Sequence[str] = (),
    ) -> Array:
        """A raw dump has `raw_shape` and `raw_dtype` unless stated. Boxes have `columns`."""
        try:
            with self.path.open("rb") as file:
                if is_npy(self.path):
                    return self._as_stated(_as_bits(self._read_npy(file), self.dtype or raw_dtype))
                data = file.read()
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror or error}") from None
        if data.startswith(np.lib.format.MAGIC_PREFIX):
            raise self.refusal("is a NumPy file, so its name must end in .npy")
        if _is_text(self.path, data):
            return self._as_stated(self._read_text(data, columns))
        return self._read_raw(data, self.shape or raw_shape, self.dtype or raw_dtype)

    def refusal(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}: {cause}")

    def _read_npy(self, file: BinaryIO) -> Array:
        try:
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:  # A damaged header can raise almost anything.
            raise self.refusal(f"is truncated, or is not a .npy file of numbers: {error}") from None
        if file.read(1):
            raise self.refusal(f"has more data than the {describe(array)} that its header states")
        if array.dtype == _TWO_BYTES:
            return array.view(dtype_named("bfloat16"))
        if array.dtype.kind not in "fiu":
            raise self.refusal(f"has type {array.dtype}, but must hold real numbers")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def _as_stated(self, array: Array) -> Array:
        if self.shape is not None and array.ndim == 1 and array.size == math.prod(self.shape):
            array = array.reshape(self.shape)
        if self.shape is not None and list(self.shape) != list(array.shape):
            raise self.refusal(f"is {describe(array)}, but {self.flag}-shape is {list(self.shape)}")
        if self.dtype in (None, array.dtype.name):
            return array
        dtype = dtype_named(self.dtype)
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if not np.array_equal(converted.astype(float), array.astype(float), equal_nan=True):
            raise self.refusal(
                f"is {describe(array)}, whose values {self.flag}-dtype {self.dtype} would change"
            )
        return converted

    def _read_text(self, data: bytes, columns: Sequence[str]) -> Array:
        if not columns:
            raise self.refusal("is text, which only boxes may be; save it as .npy or as a raw .bin")
        try:
            boxes = np.array(parse_boxes(data.decode("utf-8-sig", "replace"), columns))
        except ValueError as error:
            raise self.refusal(str(error)) from None
        # Decimals have no exact type, so a stated one rounds them.
        return (
            boxes.astype(dtype_named(self.dtype)) if self.dtype and "float" in self.dtype else boxes
        )

    def _read_raw(self, data: bytes, shape: Sequence[int] | None, type_name: str | None) -> Array:
        if shape is None or type_name is None:
            needed = [("shape", shape), ("dtype", type_name)]
            flags = " and ".join(f"{self.flag}-{name}" for name, given in needed if given is None)
            raise self.refusal(f"is not named .npy, so it is a raw dump and needs {flags}")
        dtype = dtype_named(type_name)
        try:
            return np.frombuffer(data, dtype).reshape(shape)
        except ValueError:
            size = abs(math.prod(shape)) * dtype.itemsize
            takes = f"a multiple of {size:,}" if -1 in shape else f"{size:,}"
            raise self.refusal(
                f"has {len(data):,} bytes, but {type_name} {list(shape)} takes {takes}"
            ) from None


def replace(path: Path, inputs: Iterable[Source], *parts: memoryview) -> None:
    """Writes a file that takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(path))  # A link keeps pointing at it.
    partial = target.parent / f".poolkit-{os.getpid()}.partial"
    try:
        if path.exists() and not path.is_file():
            raise ValueError(f"{path}: cannot be written: it is not a regular file")
        # A rename would pass over the mode, and so would root.
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ValueError(f"{path}: is read-only, so it is not replaced")
        for source in inputs:
            if target.exists() and target.samefile(source.path):
                raise ValueError(
                    f"{path}: is the file given as {source.flag}, so it is not replaced"
                )
        with removing_on_signal(partial):
            with partial.open("wb") as file:
                for part in parts:
                    for start in range(0, len(part), _BYTES_A_WRITE):
                        file.write(part[start : start + _BYTES_A_WRITE])
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        raise ValueError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write(path: Path, array: Array, inputs: Iterable[Source]) -> None:
    if path.suffix.lower() in _TEXT_SUFFIXES:
        raise ValueError(
            f"{path}: is named as text, but a result is saved as .npy or as a raw .bin"
        )
    dense, header = np.ascontiguousarray(array), io.BytesIO()
    if is_npy(path):
        np.lib.format.write_array_header_1_0(
            header, np.lib.format.header_data_from_array_1_0(dense)
        )
    # Not tofile(), which can lose the error of a full disk.
    replace(path, inputs, header.getbuffer(), dense.reshape(-1).view(np.uint8).data)
