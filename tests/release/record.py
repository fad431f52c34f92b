"""Records what this version offers, in a new folder here: python -m tests.release.record

Run it with the oldest frameworks that poolkit supports, since later ones read their files.
"""

import numpy as np
import onnx.parser
import torch
from tests.release import interfaces

import poolkit.onnx
import poolkit.torch as pt

BOXES = torch.tensor([[0, 0.5, 1, 9, 7], [0, 3, 0, 5.5, 4]])

MODEL = """
<ir_version: 10, opset_import: ["": 22, "ai.poolkit": 1]>
released (float[1, 2, 4, 5] x, float[2, 5] rois, int32[1] count, float[1, 2, 3, 3, 2] volume,
          float[1, 2, 2, 2, 1] same, float[1, 2, 2, 1, 2] padded)
      => (float[] bins, float[] counted, float[] by_default, float[] calculated) {
    bins = ai.poolkit.ROIPooling
        <pooled_h = 2, pooled_w = 3, spatial_scale_h = 0.5, spatial_scale_w = 0.25> (x, rois)
    counted = ai.poolkit.ROIPooling
        <pooled_h = 1, pooled_w = 2, spatial_scale_h = 0.25, spatial_scale_w = 0.5> (x, rois, count)
    by_default = ai.poolkit.MaxPool3DGrad
        <ksize = [1, 1, 2, 2, 2], strides = [1, 1, 2, 2, 2]> (volume, same, same)
    calculated = ai.poolkit.MaxPool3DGrad
        <ksize = [1, 2, 2, 2, 1], strides = [1, 1, 2, 2, 1], padding = "CALCULATED",
         pads = [1, 0, 0, 1, 0, 0], data_format = "NDHWC"> (volume, padded, padded)
}
"""


class EveryOperator(torch.nn.Module):
    def forward(self, x, boxes):
        ops, shape = torch.ops.poolkit, list(x.shape)
        window = [3, 2], [2, 1], [1, 0], [1, 2], True
        bins, align = ([2, 3], 0.5), ([2, 3], 0.5, 2, True)
        pyramid = [2, 3], [0.5, 0.25], 2, False, 4.0, 1
        maxima, taps = ops.max_pool_with_indices(x, True, *window)
        pooled, cells = ops.roi_pool_with_indices(x, boxes, *bins)
        return (
            ops.max_pool(x, *window),
            ops.max_pool_backward(maxima, shape, False, taps, True, *window),
            ops.roi_align(x, boxes, *align),
            ops.roi_align_backward(pooled, shape, True, boxes, *align),
            ops.roi_pool(x, boxes, *bins),
            ops.roi_pool_backward(pooled, shape, False, boxes, cells, *bins),
            ops.multilevel_roi_align([x, maxima], boxes, None, *pyramid),
            *ops.multilevel_roi_align_backward(pooled, shape * 2, False, boxes, None, *pyramid),
            taps,
            cells,
        )


def record_interfaces(folder):
    operators = [getattr(torch.ops.poolkit, name) for name in torch.ops.poolkit if name != "name"]
    listings = {
        "python": interfaces.python_names(*interfaces.PLAIN_MODULES),
        "torch": interfaces.python_names("poolkit.torch"),
        "onnx": interfaces.python_names("poolkit.onnx"),
        "schemas": sorted(str(operator.default._schema) for operator in operators),
        "command": [*interfaces.command_flags(), *interfaces.json_keys()],
    }
    for name, lines in listings.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))


def record_modules(folder, x):
    levels = {"fine": x, "coarse": x[..., ::2, ::2]}
    calls = [
        (pt.MaxPool1d(3, 2, 1), (x[0],)),
        (pt.MaxPool2d((3, 2), 2, return_indices=True, ceil_mode=True), (x,)),
        (pt.MaxPool3d(2, 1, dilation=(1, 2, 1)), (x,)),
        (pt.RoIAlign((2, 3), 0.5, 2, aligned=True), (x, BOXES)),
        (pt.RoIPool(2, 0.5), (x, BOXES)),
        (
            pt.MultiScaleRoIAlign(list(levels), 2, 2, canonical_scale=4, canonical_level=2),
            (levels, [BOXES[:, 1:]], [(8, 10)]),
        ),
    ]
    torch.save([(call, inputs, call(*inputs)) for call, inputs in calls], folder / "modules.pt")


def record_program(folder, x):
    program = torch.export.export(EveryOperator(), (x, BOXES))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds paths.
    torch.export.save(program, folder / "program.pt2")
    torch.save(program.module()(x, BOXES), folder / "program_results.pt")


def record_model(folder):
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    session = poolkit.onnx.session(folder / "model.onnx")
    feeds = {given.name: torch.randn(given.shape).numpy() for given in session.get_inputs()}
    feeds |= {"rois": BOXES.numpy(), "count": np.int32([2])}
    names = [output.name for output in session.get_outputs()]
    results = dict(zip(names, session.run(names, feeds), strict=True))
    np.savez(folder / "model_arrays.npz", **feeds, **results)


if __name__ == "__main__":
    release = interfaces.FOLDER / poolkit.__version__
    release.mkdir()  # A release's record is never made again.
    torch.manual_seed(0)
    features = torch.randn(1, 2, 4, 5)
    record_interfaces(release)
    record_modules(release, features)
    record_program(release, features)
    record_model(release)
