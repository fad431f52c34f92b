"""What the two inference runtimes share: row-major tensors, with Transpose nodes for layouts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bench.compare.cases import Case, RegionCase, empty, in_memory_order

OPERATORS = ("roi_align", "roi_pool", "max_pool")


@dataclass(frozen=True)
class Graph:
    """The tensors around a model of one operator."""

    inputs: dict[str, Tensor]
    output: Tensor
    result: Tensor
    """The memory of `output`, with its shape in planar order."""
    before: list[int] | None
    """The permutation that makes the first input planar, if it needs one."""
    after: list[int] | None


def graph_of(case: Case) -> Graph:
    """Allocate the output, and split the boxes if the operator wants that."""
    inputs = {"x": in_memory_order(case.x, case.layout)}
    rank = case.x.dim()
    before = None if case.layout == "planar" else [0, rank - 1, *range(1, rank - 1)]
    if not isinstance(case, RegionCase):
        result = empty(case.output_shape, case.x.dtype, case.layout)
        after = before and [0, *range(2, rank), 1]
        return Graph(inputs, in_memory_order(result, case.layout), result, before, after)
    if case.operator == "roi_align":
        inputs |= {"corners": case.boxes[:, 1:].contiguous(), "images": case.boxes[:, 0].long()}
    else:
        inputs |= {"boxes": case.boxes}
    result = torch.empty(case.workload.output_shape)
    return Graph(inputs, result, result, before, None)
