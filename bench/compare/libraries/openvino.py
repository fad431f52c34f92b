"""OpenVINO's CPU plug-in, in float32, on tensors that it shares with the caller."""

import functools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from bench.compare.cases import Case, RegionCase, WindowCase
from bench.compare.libraries import Runner
from bench.compare.libraries.graphs import OPERATORS, Graph, graph_of

# OpenVINO's model converter sends usage statistics when it is imported. Nothing here needs it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from openvino import opset14 as ops  # noqa: E402

_IDENTITY = "identity"


def version() -> str:
    """Name the release."""
    return str(ov.get_version()).partition("-")[0]


@functools.cache
def _core() -> Any:
    return ov.Core()


def _node(case: Case, inputs: list[Any]) -> Any:
    if isinstance(case, WindowCase):
        window = case.workload
        pads, rounding = window.padding, "ceil_torch" if window.ceil_mode else "floor"
        options = window.stride, window.dilation, pads, pads, window.kernel, rounding
        return ops.max_pool(*inputs, *options)
    w = case.workload
    if case.operator == "roi_pool":
        return ops.roi_pooling(*inputs, output_roi=w.output_size, spatial_scale=w.spatial_scale)
    shift = "half_pixel_for_nn" if w.aligned else "asymmetric"
    return ops.roi_align(*inputs, *w.output_size, w.sampling_ratio, w.spatial_scale, "avg", shift)


def _identity(x: Any, kind: str) -> Any:
    """Add a layer that changes no value, and whose layout the next one adopts.

    A model of one operator gets the planar ROIAlign kernel, which is several times slower than
    those that run inside a network. A convolution leads to the channels-last one, and a pooling to
    the blocked one.
    """
    ones, zeros = [1, 1], [0, 0]
    if kind == "pooling":
        layer = ops.max_pool(x, ones, ones, zeros, zeros, ones)
    else:
        weights = np.ones((x.shape[1], 1, 1, 1, 1), np.float32)
        layer = ops.group_convolution(x, weights, ones, zeros, zeros, ones)
    layer.friendly_name = _IDENTITY
    return layer.output(0)


def _model(case: Case, graph: Graph, identity: str | None) -> Any:
    parameters = [ops.parameter(list(t.shape), t.numpy().dtype) for t in graph.inputs.values()]
    x = ops.transpose(parameters[0], graph.before) if graph.before else parameters[0]
    node = _node(case, [_identity(x, identity) if identity else x, *parameters[1:]])
    y = ops.transpose(node.output(0), graph.after) if graph.after else node.output(0)
    return ov.Model([ops.result(y)], parameters)


def _runner(case: Case, threads: int, identity: str | None) -> Runner:
    graph = graph_of(case)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # No other library pins its threads.
        "PERF_COUNT": identity is not None,
    }
    compiled = _core().compile_model(_model(case, graph, identity), "CPU", settings)
    request = compiled.create_infer_request()
    for position, tensor in enumerate(graph.inputs.values()):
        request.set_input_tensor(position, ov.Tensor(tensor.numpy(), shared_memory=True))
    request.set_output_tensor(ov.Tensor(graph.output.numpy(), shared_memory=True))

    def run() -> Sequence[Tensor]:
        request.infer(share_outputs=True)
        return [graph.result]

    def share_outside_identity() -> float:
        layers = [(one.node_name, one.real_time.total_seconds()) for one in request.profiling_info]
        total = sum(seconds for _, seconds in layers)
        return float(1 - dict(layers).get(_IDENTITY, 0) / total) if total else 1.0

    if identity is None:
        return Runner("direct", run)
    return Runner(f"after a {identity}", run, counted_share=share_outside_identity)


def _identities(case: Case) -> list[str | None]:
    if case.operator == "roi_align" and isinstance(case, RegionCase):
        # The planar kernel takes seconds, unless there is little to pool or to put in a vector.
        little = case.x.shape[1] < 8 or 4 * math.prod(case.workload.output_shape) < case.x.numel()
        return [None, "convolution", "pooling"] if little else ["convolution", "pooling"]
    return [None]


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer each of its ROIAlign kernels, and its own choice for the other operators."""
    if case.operator in OPERATORS and case.x.element_size() == 4:
        yield from (_runner(case, threads, identity) for identity in _identities(case))
