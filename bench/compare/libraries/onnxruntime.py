"""ONNX Runtime's CPU provider, with inputs and output bound ahead."""

from collections.abc import Iterator, Sequence

import onnx
import onnxruntime as ort
from onnx import helper
from torch import Tensor

from bench.compare.cases import Case, WindowCase
from bench.compare.libraries import Runner
from bench.compare.libraries.graphs import OPERATORS, Graph, graph_of


def version() -> str:
    """Name the release."""
    return str(ort.__version__)


def _node(case: Case, inputs: list[str], output: str) -> onnx.NodeProto:
    if isinstance(case, WindowCase):
        window = case.workload
        return helper.make_node(
            "MaxPool",
            inputs,
            [output],
            kernel_shape=window.kernel,
            strides=window.stride,
            pads=window.padding * 2,
            dilations=window.dilation,
            ceil_mode=int(window.ceil_mode),
        )
    w = case.workload
    if case.operator == "roi_pool":
        return helper.make_node(
            "MaxRoiPool",
            inputs,
            [output],
            pooled_shape=w.output_size,
            spatial_scale=w.spatial_scale,
        )
    return helper.make_node(
        "RoiAlign",
        inputs,
        [output],
        output_height=w.output_size[0],
        output_width=w.output_size[1],
        spatial_scale=w.spatial_scale,
        sampling_ratio=w.sampling_ratio,
        coordinate_transformation_mode="half_pixel" if w.aligned else "output_half_pixel",
    )


def _model(case: Case, graph: Graph) -> bytes:
    def declare(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(tensor.numpy().dtype)
        return helper.make_tensor_value_info(name, element, tensor.shape)

    names = list(graph.inputs)
    nodes = []
    if graph.before:
        nodes.append(helper.make_node("Transpose", ["x"], ["planar_x"], perm=graph.before))
        names[0] = "planar_x"
    nodes.append(_node(case, names, "planar_y" if graph.after else "y"))
    if graph.after:
        nodes.append(helper.make_node("Transpose", ["planar_y"], ["y"], perm=graph.after))
    inputs = [declare(name, tensor) for name, tensor in graph.inputs.items()]
    body = helper.make_graph(nodes, case.operator, inputs, [declare("y", graph.output)])
    model = helper.make_model_gen_version(body, opset_imports=[helper.make_opsetid("", 19)])
    return bytes(model.SerializeToString())


def _runner(case: Case, threads: int, level: str) -> Runner:
    graph = graph_of(case)
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    session = ort.InferenceSession(_model(case, graph), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, tensor in graph.inputs.items():
        binding.bind_cpu_input(name, tensor.numpy())
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(graph.output.numpy()))

    def run() -> Sequence[Tensor]:
        session.run_with_iobinding(binding)
        return [graph.result]

    return Runner(level, run)


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer max pooling with and without the blocked layout, whose conversions may not pay."""
    if case.operator in OPERATORS and case.x.element_size() == 4:
        yield _runner(case, threads, "ORT_ENABLE_ALL")
        if case.operator == "max_pool":
            yield _runner(case, threads, "ORT_ENABLE_EXTENDED")
