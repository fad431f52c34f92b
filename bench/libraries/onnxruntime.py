"""ONNX Runtime's CPU provider, in float32, with inputs and output bound ahead."""

from collections.abc import Iterator, Sequence
from typing import Any

import onnxruntime as ort
from onnx import helper

from bench.case import Case, Node, Runner
from bench.libraries.graph import Graph
from bench.onnx_models import declare, serialise
from bench.storage import Array


def version() -> str:
    """Name the release."""
    return str(ort.__version__)


def _model(node: Node, graph: Graph) -> bytes:
    inputs = ["planar_x" if graph.before else "x", *node.other_inputs]
    output = "planar_y" if graph.after else "y"
    nodes = [helper.make_node(node.name, inputs, [output], **node.attributes)]
    if graph.before:
        nodes.insert(0, helper.make_node("Transpose", ["x"], ["planar_x"], perm=graph.before))
    if graph.after:
        nodes.append(helper.make_node("Transpose", ["planar_y"], ["y"], perm=graph.after))
    return serialise(nodes, [declare(*one) for one in graph.inputs.items()], node.opset)


def _runner(node: Node, graph: Graph, threads: int, level: str) -> Runner:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    session = ort.InferenceSession(_model(node, graph), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in graph.inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(graph.output))

    def run() -> Sequence[Array]:
        session.run_with_iobinding(binding)
        return [graph.result]

    return Runner(level, run)


def runners(case: Case[Any], threads: int) -> Iterator[Runner]:
    """A configuration is a level of graph optimisation."""
    if case.storage.type == "float32" and (node := case.onnxruntime()):
        for level in node.configurations or ["ORT_ENABLE_ALL"]:
            yield _runner(node, Graph(case, node), threads, level)
