"""Models that use poolkit.torch, through both exporters, with and without the plug-in.

With torch.export, each model has a fixed cost, and a call takes several times as long as in a
trace. So two models hold nearly all calls, and that exporter gets a sample of each list.
"""

import gc
import io
import itertools
from functools import cache, partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from onnx_sessions import STOCK, assert_same, random_rois, stock
from torch.onnx._internal.exporter._registration import ONNXRegistry

import poolkit.torch as pt
from poolkit.onnx import DOMAIN, PROVIDER, session

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])

FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
ANY_SIZE = {0: "N", 2: "H", 3: "W"}
POOLING = {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "MaxRoiPool", "RoiAlign"}
POOLING |= {"RoiAlignRotated", "RoiAlign3d"}


@pytest.fixture(autouse=True, scope="module")
def spare_the_exporter():
    """It would parse its 500 functions again for each model, and sweep PyTorch's heap meanwhile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ONNXRegistry, "from_torchlib", staticmethod(cache(ONNXRegistry.from_torchlib))
        )
        gc.disable()
        yield
        gc.enable()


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


def export(module, dynamo, opset=None, *, example=None, dynamic=None, domains=("",)):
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
    assert {node.domain for node in model.graph.node} == {*domains}
    return model


def assert_eager_results(model, module, *cases, in_stock=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    ours = session(model.SerializeToString(), max_pool=True, avg_pool=True, options=options)
    parts = ours.get_provider_graph_assignment_info()
    pooling = {part.ep_name for part in parts for one in part.get_nodes() if one.op_type in POOLING}
    assert pooling == {PROVIDER}
    sessions = [ours]
    if in_stock:
        sessions.append(onnxruntime.InferenceSession(model.SerializeToString(), options, [STOCK]))
    for x, boxes in cases or [inputs()]:
        given = {"x": x.numpy(), "boxes": boxes.numpy()}
        feeds = {info.name: given[info.name] for info in model.graph.input}
        expected = [y.numpy() for y in module(x, boxes)]
        for one in sessions:
            assert_same(one.run(None, feeds), expected)


def some(cases, dynamo):
    return cases[1::4] if dynamo else cases


def pool(name, *window, dtype=None, form=lambda x: x, axes=2, **options):
    function = getattr(pt, f"{name}{axes}d")
    return lambda x, _: function(form(x).to(dtype) if dtype else form(x), *window, **options)


max_pool, adaptive_max = partial(pool, "max_pool"), partial(pool, "adaptive_max_pool")


def average(name, *window, form=lambda x: x, **options):
    """These means of multiples of 25200 lie far from any half, so only their last bits are lost."""
    call = pool(name, *window, form=lambda x: form(x) * 25200, **options)
    return lambda x, _: call(x, _).round()


def unpool(*window, dtype=torch.float32, form=lambda x: x, axes=2, sized=True):
    def call(x, _):
        x = form(x).to(dtype)
        pooled = getattr(pt, f"max_pool{axes}d")(x, *window, return_indices=True)
        size = x.size() if sized else None
        return getattr(pt, f"max_unpool{axes}d")(*pooled, *window[:3], output_size=size)

    return call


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
AVERAGES = [
    (3, 2, 1),
    (3, 2, 1, True),  # The overhang is not counted, though pads are.
    (2, 2, 1, True, False),
    (3, 1, (1, 0)),  # Pads that differ.
    (2, 2, 1, False, False, 2),
    (2, 2, (1, 3), True, False),  # Windows that meet only padding.
    (2, 3, 2, True, True, -3),
    ((7, 3), 2, 0, True),
]
LARGE = {"form": lambda x: x.int() + (2**31 - 4)}
FORMS = [
    {"axes": 1, "form": lambda x: x.flatten(2)},
    {"axes": 1, "form": lambda x: x[0, 0]},
    {"axes": 2, "form": lambda x: x[0]},
    {"axes": 3, "form": lambda x: x[None]},
    {"axes": 3},
]


def calls_on_regions(dynamo):
    half, brain, single, double = torch.float16, torch.bfloat16, torch.float32, torch.float64
    types = [(half, single), (double, single), (single, double), (half, half), (brain, single)]
    calls = []
    for dtype, box_dtype in some(types, dynamo):
        call = partial(on_boxes, dtype=dtype, box_dtype=box_dtype)
        calls += [call(pt.roi_align, (2, 3), 0.3, 0, True)]
        calls += [call(pyramid, 2)] if dtype == double or not dynamo else []
        calls += [call(pt.roi_pool, (2, 3), 0.3)] if dtype != double else []
    return calls


@both_exporters
def test_calls_at_any_size_and_box_count(dynamo):
    module = Calls(
        *(max_pool(*window, return_indices=True) for window in some(WINDOWS, dynamo)),
        *(average("avg_pool", *window) for window in some(AVERAGES, dynamo)),
        # The sizes divide in the example alone.
        *(average("adaptive_avg_pool", size) for size in some([(4, 7), (None, 2), 9], dynamo)),
        *(adaptive_max(size, True) for size in some([(None, 2), (4, 7), 1], dynamo)),
        adaptive_max(1),
        lambda x, _: pt.max_unpool2d(x, x.long(), 2),
        *([] if dynamo else [unpool((2, 1), sized=False), unpool(3, 1, 1)]),
        *calls_on_regions(dynamo),
    )
    model = export(module, dynamo, example=inputs(height=12, width=14), dynamic=ANY_SIZE)
    cases = inputs(), inputs(3, 40, 9, 4), inputs(count=1), inputs(count=0), inputs(0, 0)
    assert_eager_results(model, module, *cases)


def calls_of_every_type_and_rank(dynamo):
    calls = [max_pool(2, return_indices=flag, **form) for form in FORMS for flag in (False, True)]
    for dtype in [*FLOATS[1:], torch.uint8, torch.int8]:
        calls += [max_pool(2, dtype=dtype), max_pool(2, 2, 2, dtype=dtype, return_indices=True)]
    # Of what a mask leaves, the stock kernel finds neither the maximum nor its place.
    calls.append(lambda x, _: pt.max_pool2d(x.masked_fill(x < 3, -torch.inf), 2, 1, 1, 1, 0, 1)[1])
    return [*some(calls, dynamo), max_pool(2, **LARGE), max_pool(2, 2, 2, 1, 0, 1, **LARGE)]


def calls_on_bins(dynamo):
    calls = [adaptive_max(4, True, form=lambda x: x.masked_fill(x < 3, -torch.inf))]
    for form in FORMS:
        calls += [average("avg_pool", 2, 2, 1, True, **form), unpool(2, **form)]
        calls += [average("adaptive_avg_pool", 4, **form), adaptive_max(4, True, **form)]
        calls += [average("adaptive_avg_pool", 1, **form)]
    for dtype in FLOATS[1:]:  # Means of 1, 2 or 4 cells, which every type holds.
        calls += [pool("avg_pool", 2, dtype=dtype), pool("adaptive_avg_pool", (3, 6), dtype=dtype)]
        calls += [adaptive_max(4, dtype=dtype), unpool(2, dtype=dtype)]
    calls += [adaptive_max(4, True, **LARGE), unpool(2, **LARGE), adaptive_max((3, 7), True)]
    return calls[4::15] if dynamo else calls


def calls_on_lists_of_boxes(dynamo):
    module = pt.MultiScaleRoIAlign(["fine", "coarse"], 2, 2, canonical_scale=20)

    def multiscale(x, boxes):
        maps = {"fine": x, "coarse": x[:, :, ::2, ::2]}
        return module(maps, [boxes[:2, 1:], boxes[2:, 1:]], [(24, 28), (20, 28)])

    return [
        lambda x, boxes: pt.roi_align(x, [boxes[:0, 1:], boxes[:, 1:]], 2, 0.3),
        lambda x, boxes: pt.roi_pool(x, [boxes[:, 1:].half()], 2, 0.3),
        lambda x, boxes: pt.roi_align(x, [], 2),
        lambda x, boxes: pyramid(x, boxes, levels=boxes[:, 0].int()),
        lambda x, boxes: pt.roi_pool(x, [boxes[:0, 1:]], 2),
        *(on_boxes(multiscale, dtype=dtype, box_dtype=dtype) for dtype in some(FLOATS, dynamo)),
    ]


def unrounded_box(x, boxes):
    """float16 would round the box onto the second cell."""
    box = boxes[:1] * 0 + torch.tensor([0, 0.4999, 0, 0.4999, 0])
    return pt.roi_pool((x * 0 + torch.arange(7)).half(), box, 1)


@both_exporters
def test_calls_at_a_fixed_size(dynamo):
    module = Calls(
        *(max_pool(*window) for window in (WINDOWS[1:4] if dynamo else WINDOWS)),
        *calls_of_every_type_and_rank(dynamo),
        *calls_on_bins(dynamo),
        *calls_on_lists_of_boxes(dynamo),
        unrounded_box,
        # Of equal indices the last wins.
        lambda x, _: pt.max_unpool2d(x + torch.arange(7), x.long(), 1),
    )
    assert_eager_results(export(module, dynamo), module)


@both_exporters
def test_images_of_bytes_export_to_float32_crops(dynamo):
    def tilted(x, boxes):
        return pt.roi_align_rotated(x.byte(), torch.cat([boxes, boxes[:, 1:2]], 1).abs(), 2)

    module = Calls(on_boxes(pt.roi_align, 2, dtype=torch.uint8), tilted)
    model = export(module, dynamo, domains=("", "ai.poolkit"))
    assert_eager_results(model, module, in_stock=False)


@both_exporters
def test_what_does_not_run_does_not_export(dynamo):
    def refusals(attempt):
        for call, message in [
            (max_pool(2, 0), r"stride is \[0, 0\]"),
            (max_pool(9), "fit the padded input"),
            (on_boxes(pt.roi_align, 2, dtype=torch.int8), "int8"),
            (pool("avg_pool", 2, divisor_override=0), "divisor_override is 0"),
            (
                max_pool(2, dtype=torch.int64),
                "input is int64, which no type of ONNX's MaxPool holds",
            ),
            (adaptive_max(4, dtype=torch.int64), "input is int64"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                attempt(call)

    if dynamo:  # It outlives an error, which a trace does not.
        export(Calls(lambda x, boxes: refusals(lambda call: call(x, boxes)) or x + 1), True)
    else:
        refusals(lambda call: export(Calls(call), False))


@both_exporters
def test_usual_calls_are_one_node_each(dynamo):
    calls = {
        "MaxPool": [max_pool(3, 2, 1, ceil_mode=True), adaptive_max((3, 1))],
        "AveragePool": [
            pool("avg_pool", 3, 1, 1),
            pool("avg_pool", 3, 2, 1, True, False),
            pool("adaptive_avg_pool", (2, None)),
        ],
        "GlobalAveragePool": [pool("adaptive_avg_pool", 1)],
        "GlobalMaxPool": [adaptive_max(1)],
    }
    model = export(Calls(*itertools.chain(*calls.values())), dynamo, dynamic={0: "N"})
    assert [node.op_type for node in model.graph.node] == [
        name for name, own in calls.items() for _ in own
    ]


@pytest.mark.parametrize("index", [-1, 42])
def test_an_index_outside_the_plane_fails_the_run(index):
    model = export(Calls(lambda x, _: pt.max_unpool2d(x, x.long(), 1)), False)
    with pytest.raises(Exception, match="out of data bounds"):
        stock(model.SerializeToString(), {"x": np.full((2, 3, 6, 7), index, np.float32)})


def test_ceil_mode_is_more_padding_whatever_the_length():
    from poolkit.torch._onnx import Windows

    ranges = range(7, 11), range(1, 4), range(1, 5), range(8), range(1, 4)
    for length, kernel, stride, pad, dilation in itertools.product(*ranges):
        window = [kernel], [stride], [pad], [dilation], True
        windows = Windows(*window)
        count = (length + pad + windows.after[0] - windows.spans[0]) // stride + 1
        assert pt.max_pool1d(torch.empty(1, length), *window).shape == (1, count)


def test_a_window_from_the_input_needs_that_size_to_be_static():
    module = Calls(lambda x, _: pt.max_pool2d(x, (x.size(2), x.size(3) // 2)))
    assert_eager_results(export(module, False), module)
    assert_eager_results(export(module, False, dynamic={0: "N"}), module, inputs(3))
    with pytest.raises(RuntimeError, match="depends on a dynamic axis"):
        export(module, False, dynamic={3: "W"})


FIRST_OPSETS = {
    "max_pool": (7, max_pool(3, 2, 1, ceil_mode=True, dtype=torch.uint8)),
    "roi_pool": (7, on_boxes(pt.roi_pool, 2, 0.3)),
    "avg_pool": (7, pool("avg_pool", 2, 2, 1)),
    "dilation": (10, max_pool(2, dilation=2)),
    "roi_align": (10, on_boxes(pt.roi_align, 2, 0.3)),
    "indices": (11, max_pool(2, return_indices=True)),
    "padding": (11, max_pool(2, 2, 2, dtype=torch.float64)),
    "divisor": (11, average("avg_pool", 3, 2, 1, True)),
    "bins": (11, lambda x, _: pt.adaptive_max_pool2d(pt.max_pool2d(x, 2), 2, True)),
    "unpool": (11, unpool(2)),
    "pyramid": (11, pyramid),
    "bfloat16": (13, max_pool(2, dtype=torch.bfloat16)),
    "aligned": (16, on_boxes(pt.roi_align, 2, 0.3, 2, True)),
}


@pytest.mark.parametrize(("first", "call"), FIRST_OPSETS.values(), ids=FIRST_OPSETS)
def test_each_opset_of_torchscript_is_right_or_refused(first, call):
    for opset in {7, first - 1} if first > 7 else ():
        with pytest.raises(RuntimeError, match=rf"(?i)opset\D*{opset}\b"):
            export(Calls(call), False, opset)
    for opset in {first, max(first, 15), 20}:
        assert_eager_results(export(Calls(call), False, opset), Calls(call))


@pytest.mark.parametrize(("dynamo", "opset"), [(False, 20), (True, 22)])
def test_roi_pool_that_needs_the_provider(dynamo, opset):
    """ONNX Runtime has no MaxRoiPool for float64, and release 1.24 has none for opset 22."""
    calls = [FIRST_OPSETS[name][1] for name in ("max_pool", "avg_pool", "roi_pool", "aligned")]
    module = Calls(*calls, on_boxes(pt.roi_pool, 2, 0.3, dtype=torch.float64))
    with pytest.warns(UserWarning, match="no MaxRoiPool for float64"):
        model = export(module, dynamo, opset)
    assert_eager_results(model, module, in_stock=False)


def turned(boxes):
    return torch.cat([boxes[:, :3], boxes[:, 3:].abs(), boxes[:, 1:2] * 9], 1)


def rotated(x, boxes, *options, **keywords):
    return pt.roi_align_rotated(x, turned(boxes), (2, 3), 0.3, *options, **keywords)


def rotated_pyramid(x, boxes, **keywords):
    maps, scales = [x, x[:, :, 1:], x[:, :, :, 2:]], [0.3, 0.15, 0.1]
    return pt.multilevel_roi_align_rotated(
        maps, turned(boxes), 2, scales, canonical_size=20, radians=True, **keywords
    )


def volume(x, boxes, *options, dtype=torch.float32):
    cuboids = torch.cat([boxes[:, :3], boxes[:, 1:2] / 8, boxes[:, 3:], boxes[:, 4:] / 2], 1)
    return pt.roi_align3d(torch.stack([x, x * x, -x], 2).to(dtype), cuboids, (2, 1, 3), *options)


@both_exporters
def test_rotated_and_3d_boxes_become_the_providers_nodes(dynamo):
    options = (0.7, 0.3, 0.2), 2, True
    more = [
        partial(rotated, radians=True),
        volume,
        lambda x, boxes: rotated_pyramid(x.half(), boxes, levels=boxes[:, 0].long()),
        lambda x, boxes: volume(x, boxes, *options, dtype=torch.bfloat16),
        on_boxes(rotated, 2, dtype=torch.float64),
    ]
    module = Calls(
        # The layers after a node need its type, its rank and its static extents.
        lambda x, boxes: pt.adaptive_max_pool2d(rotated(x, boxes), (1, 3)).transpose(0, -1),
        partial(rotated_pyramid, aligned=False, clockwise=True),
        lambda x, boxes: volume(x, boxes, *options, dtype=torch.float64),
        *some(more, dynamo),
    )
    model = export(module, dynamo, dynamic=ANY_SIZE, domains=["", DOMAIN])
    assert {one.domain: one.version for one in model.opset_import}[DOMAIN] == 1
    cases = inputs(), inputs(3, 40, 9, 4), inputs(count=1), inputs(count=0)
    assert_eager_results(model, module, *cases, in_stock=False)


def test_a_trace_keeps_the_static_extents_of_the_providers_nodes():
    model = export(Calls(rotated), False, dynamic=ANY_SIZE, domains=["", DOMAIN])
    extents = model.graph.output[0].type.tensor_type.shape.dim
    assert [extent.dim_value for extent in extents] == [0, 3, 2, 3]


@pytest.mark.parametrize(("call", "domains"), [(pyramid, [""]), (rotated_pyramid, ["", DOMAIN])])
def test_a_nan_box_fails_the_run_of_a_pyramid(call, domains):
    model, (x, boxes) = export(Calls(call), False, domains=domains), inputs()
    boxes[4, 3] = torch.nan
    with pytest.raises(Exception, match=r"boxes row \d .*nan"):
        session(model.SerializeToString()).run(None, {"x": x.numpy(), "boxes": boxes.numpy()})


def test_an_early_opset_of_dynamo_is_right():
    module = Calls(*(FIRST_OPSETS[name][1] for name in ("max_pool", "roi_pool", "aligned")))
    assert_eager_results(export(module, True, 11), module)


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
            x = pt.max_pool2d(x * self.gain, 3, 1, 2, 2)
            return pt.roi_pool(x, boxes, 2, 0.3), pt.adaptive_avg_pool2d(x, (3, 7))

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
        lambda x, _: functional.avg_pool2d(x, 2),
        lambda x, _: functional.adaptive_avg_pool2d(x, (3, 7)),
        on_boxes(torchvision.ops.roi_align, 2, 0.3, 2),
    )
    with pt.accelerate():
        model = export(module, dynamo)
    assert_eager_results(model, module)
