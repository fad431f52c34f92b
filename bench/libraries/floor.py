"""The floor: the time to read the input that an operator needs and write its output, once."""

from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_int, c_int64, c_void_p
from functools import partial

from bench import native
from bench.case import Runner
from bench.storage import Array, Storage


def runners(read: int, written: int, threads: int) -> Iterator[Runner]:
    """Offer reading and writing in two phases, and overlapped; which wins depends on the sizes."""
    read_and_write = native.loaded["floor"].read_and_write
    read_and_write.argtypes = c_void_p, c_int64, c_void_p, c_int64, c_int64, c_int
    read_and_write.restype = c_bool
    buffers = [Storage().strided([size], [1], "uint8") for size in (read, written)]
    buffers[0].fill(1)
    arguments = buffers[0].ctypes.data, read, buffers[1].ctypes.data, written

    def run(steps: int) -> Sequence[Array]:
        if not read_and_write(*arguments, steps, threads):
            raise RuntimeError("the floor stopped reading early")
        return buffers

    yield Runner("two phases", partial(run, 1))
    yield Runner("overlapped", partial(run, max(written // threads // 1024, 1)))
