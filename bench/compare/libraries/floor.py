"""The floor: the time to read the input that an operator needs and write its output, once."""

import math
import platform
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_int, c_int64, c_void_p

import torch
from torch import Tensor

import poolkit
from bench.compare import modules
from bench.compare.cases import Case, RegionCase
from bench.compare.libraries import Runner

_read_and_write = modules.loaded["floor"].read_and_write
_read_and_write.argtypes = c_void_p, c_int64, c_void_p, c_int64, c_int64, c_int
_read_and_write.restype = c_bool


def version() -> str:
    """Name the C library, whose memchr and memset do the work."""
    return " ".join(platform.libc_ver())


def _cells_under_boxes(case: RegionCase) -> int:
    """Count the cells of one channel that any sample touches: those that get a gradient."""
    w = case.workload
    shapes = [(batch, 1, height, width) for batch, _, height, width in w.level_shapes]
    ones = torch.ones(w.boxes, 1, *w.output_size)
    gradients = poolkit.multilevel_roi_align_backward(
        ones, case.boxes, shapes, w.level_scales, w.sampling_ratio, w.aligned
    )
    return sum(int(gradient.count_nonzero()) for gradient in gradients)


def _traffic(case: Case) -> tuple[int, int]:
    """Count the bytes that must be read and written."""
    size = case.x.element_size()
    if not isinstance(case, RegionCase):
        y = 0 if case.operator == "max_pool3d_grad" else math.prod(case.output_shape) * size
        grad_x = 0 if case.operator == "max_pool" else case.x.nbytes
        return case.x.nbytes + case.grad.nbytes, y + grad_x
    if case.operator.endswith("backward"):
        return case.grad.nbytes + case.indices.nbytes, sum(x.nbytes for x in case.maps)
    needed = _cells_under_boxes(case) * case.x.shape[1]
    return needed * size, math.prod(case.workload.output_shape) * size


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer reading and writing in two phases, and overlapped; which wins depends on the sizes."""
    read, written = _traffic(case)
    buffers = torch.ones(read, dtype=torch.uint8), torch.empty(written, dtype=torch.uint8)
    arguments = buffers[0].data_ptr(), read, buffers[1].data_ptr(), written

    def runner(configuration: str, steps: int) -> Runner:
        def run() -> Sequence[Tensor]:
            if not _read_and_write(*arguments, steps, threads):
                raise RuntimeError("the floor stopped reading early")
            return buffers

        return Runner(configuration, run)

    yield runner("two phases", 1)
    yield runner("overlapped", max(written // threads // 1024, 1))
