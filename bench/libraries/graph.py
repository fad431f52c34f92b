"""What the two inference runtimes share: row-major tensors, with transposes for other layouts."""

from typing import Any

from bench.case import Case, Node
from bench.storage import memory_order


class Graph:
    """The tensors around a model of one node."""

    def __init__(self, case: Case[Any], node: Node) -> None:
        layouts = case.storage.layout, case.output_layout
        order_in, order_out = (memory_order(case.x.ndim, layout) for layout in layouts)
        self.inputs = {"x": case.x.transpose(order_in), **node.other_inputs}
        self.result = case.storage.empty(case.w.output_shape, case.output_layout)
        self.output = self.result.transpose(order_out)
        #: The permutations before and after the node, where it needs them.
        self.before = [] if layouts[0] == "planar" else list(map(order_in.index, sorted(order_in)))
        self.after = [] if layouts[1] == "planar" else order_out
