"""Models that use poolkit.torch, through both exporters, with and without the plug-in.

An export takes seconds, so each model holds many calls.
"""

import io
import itertools
from functools import partial

import numpy as np
import onnx
import pytest
import torch
import torchvision
from onnx_sessions import assert_same, profiled, random_rois, stock

import poolkit.torch as pt
from poolkit.onnx import PROVIDER

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])

FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
ANY_SIZE = {0: "N", 2: "H", 3: "W"}
POOLING = {"MaxPool", "MaxRoiPool", "RoiAlign"}


class Calls(torch.nn.Module):
    """Returns all that its functions return; bfloat16, which NumPy lacks, as float32."""

    def __init__(self, *functions):
        super().__init__()
        self.functions = functions
        self.eval()

    def forward(self, x, boxes):
        results = [function(x, boxes) for function in self.functions]
        results = [y for one in results for y in (one if isinstance(one, tuple) else [one])]
        return tuple(y.float() if y.dtype == torch.bfloat16 else y for y in results)


def inputs(images=2, count=9, height=6, width=7):
    """Few values make ties, and 0 is the lowest of uint8. No float16 holds the boxes."""
    x = np.random.default_rng(height).integers(0, 4, (images, 3, height, width))
    boxes = random_rois(count, max(images, 1), 20)
    return torch.from_numpy(x).float(), torch.from_numpy(boxes)


def export(module, dynamo, opset=None, *, example=None, dynamic=None):
    options = {"input_names": ["x", "boxes"], "opset_version": opset, "dynamo": dynamo}
    axes = {"x": dynamic, "boxes": {0: "K"}}
    if dynamo:
        shapes = tuple(axes.values()) if dynamic else None
        program = torch.onnx.export(module, example or inputs(), dynamic_shapes=shapes, **options)
        model = program.model_proto
    else:
        file, axes = io.BytesIO(), axes if dynamic else None
        torch.onnx.export(module, example or inputs(), file, dynamic_axes=axes, **options)
        model = onnx.load_from_string(file.getvalue())
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    return model


def assert_eager_results(model, module, arguments=None, *, in_stock=True):
    x, boxes = arguments or inputs()
    given = {"x": x.numpy(), "boxes": boxes.numpy()}
    feeds = {info.name: given[info.name] for info in model.graph.input}
    expected = [y.numpy() for y in module(x, boxes)]
    if in_stock:
        assert_same(stock(model.SerializeToString(), feeds), expected)
    outputs, ran = profiled(model.SerializeToString(), feeds, max_pool=True)
    assert {provider for op, provider in ran if op in POOLING} == {PROVIDER}
    assert_same(outputs, expected)


def some(cases, dynamo):
    """torch.export is several times slower than a trace, and writes the same nodes."""
    return cases[1::4] if dynamo else cases


def max_pool(*window, dtype=torch.float32, form=lambda x: x, axes=2, **options):
    pool = getattr(pt, f"max_pool{axes}d")
    return lambda x, _: pool(form(x).to(dtype), *window, **options)


def on_boxes(pool, *options, dtype=torch.float32, box_dtype=torch.float32):
    return lambda x, boxes: pool(x.to(dtype), boxes.to(box_dtype), *options)


def pyramid(x, boxes, *options, **keywords):
    maps = [x, x[:, :, 1:], x[:, :, :, 2:]]
    scales = [0.3, 0.15, 0.1]
    return pt.multilevel_roi_align(maps, boxes, 2, scales, *options, canonical_size=5, **keywords)


WINDOWS = [
    (3, 2, 1),
    (3, 1, 2, 2),  # A pad above half the kernel.
    (2, 1, (2, 5)),  # Windows that meet only padding.
    (2, 1, 1, (7, 1)),  # A window that straddles the data.
    (2, 2, 1, 1, True),  # A last window that starts past the data.
    (2, 3, 0, 3, True),  # A last window that overhangs by more than the kernel.
    (2, 2, 3, 1, True),
    ((7, 3), 2, 0, 1, True),  # A window longer than the input.
]


@both_exporters
def test_windows_and_their_indices_at_any_size(dynamo):
    module = Calls(*(max_pool(*window, return_indices=True) for window in some(WINDOWS, dynamo)))
    model = export(module, dynamo, example=inputs(height=12, width=13), dynamic=ANY_SIZE)
    for arguments in (inputs(), inputs(3, height=9, width=4), inputs(0)):
        assert_eager_results(model, module, arguments)


@both_exporters
def test_windows_without_indices(dynamo):
    module = Calls(*(max_pool(*window) for window in (WINDOWS[1:4] if dynamo else WINDOWS)))
    assert_eager_results(export(module, dynamo), module)


def test_ceil_mode_is_more_padding_whatever_the_length():
    from poolkit.torch._onnx import _Windows

    ranges = range(7, 11), range(1, 4), range(1, 5), range(8), range(1, 4)
    for length, kernel, stride, pad, dilation in itertools.product(*ranges):
        window = [kernel], [stride], [pad], [dilation], True
        windows = _Windows(*window)
        count = (length + pad + windows.after[0] - windows.spans[0]) // stride + 1
        assert pt.max_pool1d(torch.empty(1, length), *window).shape == (1, count)


def test_a_window_from_the_input_needs_that_size_to_be_static():
    module = Calls(lambda x, _: pt.max_pool2d(x, (x.size(2), x.size(3) // 2)))
    assert_eager_results(export(module, False), module)
    assert_eager_results(export(module, False, dynamic={0: "N"}), module, inputs(3))
    with pytest.raises(RuntimeError, match="depends on a dynamic axis"):
        export(module, False, dynamic={3: "W"})


@both_exporters
def test_max_pooling_of_every_type_and_rank(dynamo):
    forms = [
        {"axes": 1, "form": lambda x: x.flatten(2)},
        {"axes": 1, "form": lambda x: x[0, 0]},
        {"axes": 2, "form": lambda x: x[0]},
        {"axes": 3, "form": lambda x: x[None]},
        {"axes": 3},
    ]
    calls = [max_pool(2, return_indices=flag, **form) for form in forms for flag in (False, True)]
    for dtype in [*FLOATS[1:], torch.uint8, torch.int8]:
        calls += [max_pool(2, dtype=dtype), max_pool(2, 2, 2, dtype=dtype, return_indices=True)]
    # Of what a mask leaves, the stock kernel finds neither the maximum nor its place.
    calls.append(lambda x, _: pt.max_pool2d(x.masked_fill(x < 3, -torch.inf), 2, 1, 1, 1, 0, 1)[1])
    module = Calls(*some(calls, dynamo))
    assert_eager_results(export(module, dynamo), module)


@both_exporters
def test_a_usual_window_is_one_node(dynamo):
    model = export(Calls(lambda x, _: pt.max_pool2d(x, 3, 2, 1, ceil_mode=True)), dynamo)
    assert [node.op_type for node in model.graph.node] == ["MaxPool"]


@both_exporters
def test_regions_of_every_type_with_any_box_count(dynamo):
    half, brain, single, double = torch.float16, torch.bfloat16, torch.float32, torch.float64
    types = [(half, single), (double, single), (single, double), (half, half), (brain, single)]
    calls = []
    for dtype, box_dtype in some(types, dynamo):
        call = partial(on_boxes, dtype=dtype, box_dtype=box_dtype)
        calls += [call(pt.roi_align, (2, 3), 0.3, 0, True)]
        calls += [call(pyramid, 2)] if dtype == double or not dynamo else []
        calls += [call(pt.roi_pool, (2, 3), 0.3)] if dtype != double else []
    model = export(Calls(*calls), dynamo, dynamic=ANY_SIZE)
    for arguments in (
        inputs(),
        inputs(3, 40, 9, 8),
        inputs(count=1),
        inputs(count=0),
        inputs(0, 0),
    ):
        assert_eager_results(model, Calls(*calls), arguments)


@both_exporters
def test_float16_features_leave_the_boxes_unrounded(dynamo):
    module = Calls(lambda x, boxes: pt.roi_pool(x, boxes, 1))
    x, boxes = torch.tensor([[[[1, 2]]]]).half(), torch.tensor([[0, 0.4999, 0, 0.4999, 0]])
    assert module(x, boxes)[0].item() == 1
    assert_eager_results(export(module, dynamo, example=(x, boxes)), module, (x, boxes))


@both_exporters
def test_float64_roi_pool_warns_that_it_needs_the_provider(dynamo):
    module = Calls(on_boxes(pt.roi_pool, 2, 0.3, dtype=torch.float64))
    with pytest.warns(UserWarning, match="no MaxRoiPool for float64"):
        model = export(module, dynamo)
    assert_eager_results(model, module, in_stock=False)


@both_exporters
def test_lists_of_boxes_and_the_pyramid_module(dynamo):
    module = pt.MultiScaleRoIAlign(["fine", "coarse"], 2, 2, canonical_scale=20)

    def multiscale(x, boxes):
        maps = {"fine": x, "coarse": x[:, :, ::2, ::2]}
        return module(maps, [boxes[:2, 1:], boxes[2:, 1:]], [(24, 28), (20, 28)])

    calls = Calls(
        lambda x, boxes: pt.roi_align(x, [boxes[:0, 1:], boxes[:, 1:]], 2, 0.3),
        lambda x, boxes: pt.roi_pool(x, [boxes[:, 1:].half()], 2, 0.3),
        lambda x, boxes: pt.roi_align(x, [], 2),
        lambda x, boxes: pyramid(x, boxes, levels=boxes[:, 0].int()),
        lambda x, boxes: pt.roi_pool(x, [boxes[:0, 1:]], 2),
        *(on_boxes(multiscale, dtype=dtype, box_dtype=dtype) for dtype in some(FLOATS, dynamo)),
    )
    assert_eager_results(export(calls, dynamo), calls)


FIRST_OPSETS = {
    "max_pool": (7, max_pool(3, 2, 1, ceil_mode=True, dtype=torch.uint8)),
    "roi_pool": (7, on_boxes(pt.roi_pool, 2, 0.3)),
    "dilation": (10, max_pool(2, dilation=2)),
    "roi_align": (10, on_boxes(pt.roi_align, 2, 0.3)),
    "indices": (11, max_pool(2, return_indices=True)),
    "padding": (11, max_pool(2, 2, 2, dtype=torch.float64)),
    "pyramid": (11, pyramid),
    "bfloat16": (13, max_pool(2, dtype=torch.bfloat16)),
    "aligned": (16, on_boxes(pt.roi_align, 2, 0.3, 2, True)),
}


@pytest.mark.parametrize(("first", "call"), FIRST_OPSETS.values(), ids=FIRST_OPSETS)
def test_each_opset_of_torchscript_is_right_or_refused(first, call):
    for opset in range(7, first):
        with pytest.raises(RuntimeError, match=rf"(?i)opset\D*{opset}\b"):
            export(Calls(call), False, opset)
    for opset in {first, max(first, 15), 20}:
        assert_eager_results(export(Calls(call), False, opset), Calls(call))


@pytest.mark.parametrize("opset", [11, 22])
def test_other_opsets_of_dynamo_are_right(opset):
    module = Calls(*(FIRST_OPSETS[name][1] for name in ("max_pool", "roi_pool", "aligned")))
    # ONNX Runtime 1.24 has no MaxRoiPool for opset 22.
    assert_eager_results(export(module, True, opset), module, in_stock=opset < 22)


@both_exporters
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (max_pool(2, 0), r"stride is \[0, 0\]"),
        (max_pool(9), "fit the padded input"),
        (on_boxes(pt.roi_align, 2, dtype=torch.uint8), "uint8"),
    ],
)
def test_what_does_not_run_does_not_export(call, message, dynamo):
    with pytest.raises(Exception, match=message):
        export(Calls(call), dynamo)


@both_exporters
def test_int32_keeps_every_bit_and_int64_is_refused(dynamo):
    large = {"form": lambda x: x.int() + (2**31 - 4), "dtype": torch.int32}
    module = Calls(max_pool(2, **large), max_pool(2, 2, 2, return_indices=True, **large))
    assert_eager_results(export(module, dynamo), module)
    with pytest.raises(Exception, match="input is int64, which no type of ONNX's MaxPool holds"):
        export(Calls(max_pool(2, dtype=torch.int64)), dynamo)


def test_a_trace_branches_on_the_real_values():
    def call(x, boxes):
        pooled = pt.roi_align(pt.max_pool2d(x, 2), boxes, 2)
        return pooled + 1 if pooled.any() else pooled

    assert_eager_results(export(Calls(call), False), Calls(call))


def test_a_saved_program_with_parameters_exports():
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.tensor(2.0))

        def forward(self, x, boxes):
            return (pt.roi_pool(pt.max_pool2d(x * self.gain, 3, 1, 2, 2), boxes, 2, 0.3),)

    program = torch.export.export(Network().eval(), inputs())
    for form in (program, program.run_decompositions()):
        model = export(form, True)
        with torch.no_grad():
            assert_eager_results(model, Network())


@both_exporters
def test_export_under_accelerate_is_that_of_the_originals(dynamo):
    functional = torch.nn.functional
    module = Calls(
        lambda x, _: functional.max_pool1d(x.flatten(2), 3),
        lambda x, _: functional.max_pool2d(x, 3, 2, 1),
        lambda x, _: functional.max_pool2d(x, 2, return_indices=True),
        lambda x, _: functional.max_pool3d(x[None], 2),
        on_boxes(torchvision.ops.roi_align, 2, 0.3, 2),
    )
    with pt.accelerate():
        model = export(module, dynamo)
    assert_eager_results(model, module)
