"""Runs models with and without the plug-in, and finds in the profile who ran each node."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import poolkit.onnx

STOCK = "CPUExecutionProvider"


def stock(model, feeds, options=None):
    return onnxruntime.InferenceSession(model, options, providers=[STOCK]).run(None, feeds)


def profiled(model, feeds, *, options=None, **arguments):
    """Returns the outputs, and an (operator, provider) pair for each node that ran."""
    options = options or onnxruntime.SessionOptions()
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        session = poolkit.onnx.session(model, options=options, **arguments)
        outputs = session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    runs = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    return outputs, [(run["op_name"], run["provider"]) for run in runs]


def on_poolkit(model, feeds, options=None):
    """Runs a model of one node, and fails unless poolkit ran it."""
    outputs, ran = profiled(model, feeds, max_pool=True, avg_pool=True, options=options)
    assert [provider for _, provider in ran] == [poolkit.onnx.PROVIDER]
    return outputs


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def ramp(height, width):
    return np.arange(1, height * width + 1, dtype=np.float32).reshape(1, 1, height, width)


def random_window(rng, axes):
    kernel = rng.integers(1, 5, axes)
    attributes = {"kernel_shape": kernel}
    auto_pad = rng.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    if auto_pad.startswith("SAME"):
        # With dilation or a longer stride the stock kernel departs from ONNX's formula.
        attributes["strides"] = rng.integers(1, kernel + 1)
    else:
        attributes["strides"] = rng.integers(1, 4, axes)
        attributes["dilations"] = rng.integers(1, 3, axes)
        attributes["ceil_mode"] = rng.integers(2)
    if auto_pad == "NOTSET":
        attributes["pads"] = rng.integers(0, np.tile(kernel, 2))
    return {"auto_pad": str(auto_pad)} | {name: v.tolist() for name, v in attributes.items()}


def random_rois(count, images, extent, dtype=np.float32):
    """[K, 5] boxes, of which some lie partly or wholly off the map and some are tiny."""
    rng = np.random.default_rng(count)
    start = rng.uniform(-0.3 * extent, 1.1 * extent, (count, 2))
    size = extent * rng.random((count, 2)) ** 3
    return np.column_stack([rng.integers(images, size=count), start, start + size]).astype(dtype)


def roi_align_feeds(x, rois):
    rois = np.asarray(rois, x.dtype).reshape(-1, 5)
    return {"x": x, "rois": rois[:, 1:].copy(), "images": rois[:, 0].astype(np.int64)}
