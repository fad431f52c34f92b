"""opcheck, meta tensors, torch.compile, torch.export and export to ONNX."""

import io

import onnx
import onnxruntime
import pytest
import torch
from torch_support import BOXES, assert_identical, channels_last, random_boxes, with_gradient

import poolkit.torch as pt

WINDOW = [3, 2], [2, 1], [1, 1], [1, 2], True
ALIGN = [2, 3], 0.5, 2, False
PYRAMID = [2, 3], [0.5, 0.25], 2, False, 32.0, 4
SHAPE = [2, 3, 6, 7]


class Head(torch.nn.Module):
    """Every operator, with results small enough to compare one by one."""

    def __init__(self):
        super().__init__()
        self.pool = pt.MaxPool2d(3, 2, 1, ceil_mode=True)
        self.pyramid = pt.MultiScaleRoIAlign(["fine", "coarse"], 2, 2, canonical_scale=100)

    def forward(self, x, boxes):
        coarse = self.pool(x)
        values, indices = pt.max_pool2d(x, 2, return_indices=True)
        levels = {"fine": x, "coarse": coarse}
        results = [
            values + indices,
            pt.max_pool1d(x.flatten(2), 4),
            pt.max_pool3d(x[None], (2, 3, 3)),
            pt.roi_align(x, [boxes], (2, 3), 0.5, aligned=True),
            pt.roi_pool(x, [boxes], 2, 0.5),
            pt.multilevel_roi_align([x, coarse], [boxes], 2, [0.5, 0.25], canonical_size=100),
            self.pyramid(levels, [boxes], [(2 * x.shape[2], 2 * x.shape[3])]),
        ]
        return torch.cat([result.flatten() for result in results])


def inputs(boxes=6, height=24):
    return torch.randn(1, 3, height, 20), random_boxes(boxes, 60)


def opcheck_arguments(layout):
    def leaf(*shape):
        return layout(torch.randn(shape)).requires_grad_()

    ops, x, grad = torch.ops.poolkit, leaf(*SHAPE), leaf(4, 3, 2, 3)
    last = layout is channels_last
    pooled, taps = ops.max_pool_with_indices(x.detach(), True, *WINDOW)
    cells = ops.roi_pool_with_indices(x, BOXES, *ALIGN[:2])[1]
    levels = torch.tensor([1, 0, 0, 1])
    return {
        "max_pool": (x, *WINDOW),
        "max_pool_with_indices": (x, False, *WINDOW),
        "max_pool_backward": (leaf(*pooled.shape), SHAPE, last, taps, True, *WINDOW),
        "roi_align": (x, BOXES, *ALIGN),
        "roi_align_backward": (grad, SHAPE, last, BOXES, *ALIGN),
        "roi_pool": (x, BOXES, *ALIGN[:2]),
        "roi_pool_with_indices": (x, BOXES, *ALIGN[:2]),
        "roi_pool_backward": (grad, SHAPE, last, BOXES, cells, *ALIGN[:2]),
        "multilevel_roi_align": ([x, leaf(2, 3, 3, 4)], BOXES, None, *PYRAMID),
        "multilevel_roi_align_backward": (grad, SHAPE * 2, last, BOXES, levels, *PYRAMID),
    }


@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
@pytest.mark.parametrize("name", opcheck_arguments(channels_last))
def test_opcheck(name, layout):
    verdicts = torch.library.opcheck(
        getattr(torch.ops.poolkit, name).default, opcheck_arguments(layout)[name]
    )
    assert set(verdicts.values()) == {"SUCCESS"}


def test_meta_tensors():
    x, boxes = inputs()
    actual, expected = (with_gradient(Head(), x.to(on), boxes.to(on)) for on in ("meta", "cpu"))
    assert [(t.shape, t.stride()) for t in actual] == [(t.shape, t.stride()) for t in expected]


def test_compile_with_dynamic_shapes():
    torch.compiler.reset()
    compiled = torch.compile(Head(), fullgraph=True, dynamic=True, backend="aot_eager")
    first, second = inputs(), inputs(boxes=9, height=31)
    torch.testing.assert_close(with_gradient(compiled, *first), with_gradient(Head(), *first))
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(with_gradient(compiled, *second), with_gradient(Head(), *second))


def test_inductor():
    def model(x, boxes):
        return pt.roi_align(pt.max_pool2d(x, (3, 3), 2), boxes, 2, 0.5)

    x = channels_last(torch.randn(2, 8, 12, 12))
    compiled = torch.compile(model, fullgraph=True)
    assert_identical(with_gradient(compiled, x, BOXES), with_gradient(model, x, BOXES))


@pytest.fixture(scope="module")
def program():
    return torch.export.export(Head(), inputs(), dynamic_shapes=(None, {0: torch.export.Dim("K")}))


@pytest.mark.parametrize("count", [0, 1, 11])
def test_export_with_a_dynamic_box_count_stays_differentiable(program, count):
    file = io.BytesIO()
    torch.export.save(program, file)
    loaded = torch.export.load(file)
    assert torch.ops.poolkit.max_pool.default in [node.target for node in loaded.graph.nodes]
    arguments = inputs(count)
    assert_identical(with_gradient(loaded.module(), *arguments), with_gradient(Head(), *arguments))


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_symbolic_sizes_follow_the_library(ceil_mode):
    from poolkit.torch._windows import Window

    for length, kernel, stride, pad, dilation in torch.cartesian_prod(
        *(torch.arange(*bounds) for bounds in [(5, 9), (1, 4), (1, 5), (0, 5), (1, 3)])
    ).tolist():
        x, window = torch.empty(1, length), ([kernel], [stride], [pad], [dilation], ceil_mode)
        assert Window(*window).counts(x) == [pt.max_pool1d(x, *window).shape[1]]


def test_fx_records_the_operators():
    model, x = torch.nn.Sequential(pt.MaxPool2d(2)), torch.randn(1, 2, 4, 4)
    assert_identical(torch.fx.symbolic_trace(model)(x), model(x))


def export_with_torchscript(_):
    file = io.BytesIO()
    names = {"input_names": ["x", "boxes"], "dynamic_axes": {"boxes": {0: "K"}}}
    torch.onnx.export(Head(), inputs(), file, dynamo=False, opset_version=16, **names)
    return onnx.load_from_string(file.getvalue())


def export_module(_):
    shapes = None, {0: "K"}
    return torch.onnx.export(Head().eval(), inputs(), dynamic_shapes=shapes).model_proto


def export_program(program):
    return torch.onnx.export(program).model_proto


@pytest.mark.parametrize("export", [export_module, export_program, export_with_torchscript])
def test_onnx_export_uses_standard_nodes(export, program):
    model = export(program)
    assert {node.domain for node in model.graph.node} == {""}
    assert {"MaxPool", "MaxRoiPool", "RoiAlign"} <= {node.op_type for node in model.graph.node}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for count in (1, 11):
        x, boxes = inputs(count)
        (result,) = session.run(None, {"x": x.numpy(), "boxes": boxes.numpy()})
        torch.testing.assert_close(torch.from_numpy(result), Head()(x, boxes))
