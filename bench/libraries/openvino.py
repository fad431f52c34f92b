"""OpenVINO's CPU plug-in, in float32, on tensors that it shares with the caller."""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bench.case import Case, Node, Runner
from bench.libraries.graph import Graph
from bench.storage import Array

# OpenVINO's model converter sends usage statistics when it is imported. Nothing here needs it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from openvino import opset15 as ops  # noqa: E402

_core = functools.cache(ov.Core)


def version() -> str:
    """Name the release."""
    return str(ov.get_version()).partition("-")[0]


def _identity(x: Any, route: str) -> Any:
    """Add a layer that changes no value, and whose layout the next one adopts.

    A model of one operator gets the planar ROIAlign kernel, which is several times slower than
    those that run inside a network. A convolution leads to the channels-last one, and a pooling to
    the blocked one.
    """
    ones, zeros = [1, 1], [0, 0]
    if route == "after a pooling":
        layer = ops.max_pool(x, ones, ones, zeros, zeros, ones)
    else:
        weights = np.ones((x.shape[1], 1, 1, 1, 1), np.float32)
        layer = ops.group_convolution(x, weights, ones, zeros, zeros, ones)
    layer.friendly_name = "identity"
    return layer.output(0)


def _model(node: Node, graph: Graph, route: str) -> Any:
    parameters = [ops.parameter(list(one.shape), one.dtype) for one in graph.inputs.values()]
    x = ops.transpose(parameters[0], graph.before) if graph.before else parameters[0]
    x = x if route == "direct" else _identity(x, route)
    y = getattr(ops, node.name)(x, *parameters[1:], **node.attributes).output(0)
    return ov.Model([ops.result(ops.transpose(y, graph.after) if graph.after else y)], parameters)


def _runner(node: Node, graph: Graph, threads: int, route: str) -> Runner:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # No other library pins its threads.
        "PERF_COUNT": route != "direct",
    }
    compiled = _core().compile_model(_model(node, graph, route), "CPU", settings)
    request = compiled.create_infer_request()
    for position, array in enumerate(graph.inputs.values()):
        request.set_input_tensor(position, ov.Tensor(array, shared_memory=True))
    request.set_output_tensor(ov.Tensor(graph.output, shared_memory=True))

    def run() -> Sequence[Array]:
        request.infer(share_outputs=True)
        return [graph.result]

    def share_outside_identity() -> float:
        layers = [(one.node_name, one.real_time.total_seconds()) for one in request.profiling_info]
        total = sum(seconds for _, seconds in layers)
        return float(1 - dict(layers).get("identity", 0) / total) if total else 1.0

    if route == "direct":
        return Runner(route, run)
    return Runner(route, run, counted_share=share_outside_identity)


def runners(case: Case[Any], threads: int) -> Iterator[Runner]:
    """A configuration is "direct", "after a convolution" or "after a pooling"."""
    if case.storage.type == "float32" and (node := case.openvino()):
        for route in node.configurations or ["direct"]:
            yield _runner(node, Graph(case, node), threads, route)
