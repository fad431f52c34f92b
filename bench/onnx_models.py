"""ONNX models for the benchmarks and the tests: single nodes, and torchvision's networks."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnx import helper

from poolkit.onnx import DOMAIN

Feeds = Mapping[str, NDArray[Any]]


def declare(name: str, array: NDArray[Any]) -> onnx.ValueInfoProto:
    """Describe a graph input with the type and shape of an array."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def serialise(
    nodes: Sequence[onnx.NodeProto], inputs: Sequence[onnx.ValueInfoProto], opset: int = 16
) -> bytes:
    """Make a model that returns the outputs of its last node, with types and shapes left open."""
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output if name]
    model = helper.make_model(
        helper.make_graph(nodes, "graph", inputs, outputs),
        opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid(DOMAIN, 1)],
        ir_version=10,  # The onnx package's default can be newer than the runtime.
    )
    return bytes(model.SerializeToString())


def one_node(
    operator: str,
    feeds: Feeds,
    *,
    opset: int = 16,
    outputs: Sequence[str] = ("y",),
    **attributes: Any,
) -> bytes:
    """Make a model of one node that takes the feeds in their order."""
    node = helper.make_node(operator, list(feeds), outputs, **attributes)
    return serialise([node], [declare(name, array) for name, array in feeds.items()], opset)


def calibrate(network: torch.nn.Module) -> None:
    """Fit batch normalisation to random weights, whose activations otherwise explode or vanish."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        network.train()(torch.randn(2, 3, 128, 128))


def export(network: torch.nn.Module, images: torch.Tensor) -> bytes:
    """Trace a network whose one input is called "images"."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # Tracing a detector warns of every Python number in it.
        torch.onnx.export(
            network.eval(), (images,), file, input_names=["images"], opset_version=16, dynamo=False
        )
    return bytes(file.getvalue())
