"""Bad input raises ValueError, TypeError or MemoryError, names the argument and writes nothing."""

import re

import numpy as np
import pytest

import poolkit
from poolkit import cann

X = np.ones((1, 2, 4, 4), np.float32)
VOLUME = np.ones((1, 1, 2, 2, 2), np.float32)
BOXES = np.float32([[0, 0, 0, 2, 2]])
GRAD = np.ones((1, 2, 2, 2), np.float32)
INDICES = np.zeros(GRAD.shape, np.int64)

ROI = {"boxes": BOXES, "output_size": 2}
ROI_BACKWARD = {"grad_output": GRAD, "boxes": BOXES}
VALID = {
    poolkit.roi_align: {"x": X, **ROI},
    poolkit.roi_pool: {"x": X, **ROI},
    poolkit.multilevel_roi_align: {"features": [X, X], "spatial_scales": [1, 0.5], **ROI},
    poolkit.roi_align_backward: {"input_shape": X.shape, **ROI_BACKWARD},
    poolkit.roi_pool_backward: {"indices": INDICES, "input_shape": X.shape, **ROI_BACKWARD},
    poolkit.multilevel_roi_align_backward: {
        "input_shapes": [X.shape],
        "spatial_scales": [1],
        **ROI_BACKWARD,
    },
    poolkit.max_pool2d: {"x": X, "kernel_size": 2},
    poolkit.max_pool2d_backward: {
        "grad_output": GRAD,
        "indices": INDICES,
        "input_shape": X.shape,
        "kernel_size": 2,
    },
    poolkit.max_pool3d_grad: {"x": VOLUME, "grad_output": VOLUME, "kernel_size": 1},
    cann.roi_pooling: {
        "x": X,
        "rois": BOXES,
        "pooled_h": 2,
        "pooled_w": 2,
        "spatial_scale_h": 1,
        "spatial_scale_w": 1,
    },
    cann.roi_align: {
        "x": X,
        "boxes": BOXES,
        "outputHeight": 2,
        "outputWidth": 2,
        "spatial_scale": 1,
    },
    cann.max_pool: {"x": X, "kernelShape": [2]},
    cann.max_pool3d_grad: {
        "orig_x": VOLUME,
        "orig_y": VOLUME,
        "grads": VOLUME,
        "ksize": [1] * 5,
        "strides": [1] * 5,
    },
}

BAD_VALUES = [
    (poolkit.roi_align, {"x": X[0]}, "x has shape [2, 4, 4]"),
    (poolkit.roi_align, {"x": X[None, None]}, "x has 6 axes"),
    (poolkit.roi_align, {"boxes": BOXES[:, 1:]}, "boxes has shape [1, 4]"),
    (poolkit.roi_align, {"boxes": [[0, 1], [2]]}, "boxes is a list"),
    (poolkit.roi_align, {"output_size": 0}, "output_size"),
    (poolkit.roi_align, {"output_size": (1, 2, 3)}, "output_size is (1, 2, 3)"),
    (poolkit.roi_align, {"output_size": 2**70}, f"output_size is {2**70}"),
    (poolkit.roi_align, {"spatial_scale": float("nan")}, "spatial_scale is nan"),
    (poolkit.roi_align, {"spatial_scale": 10**400}, "spatial_scale is 1000"),
    (poolkit.roi_align, {"sampling_ratio": 10**6}, "sampling_ratio is 1000000"),
    (poolkit.roi_align, {"mode": "mean"}, "mode is 'mean', but must be one of 'avg'"),
    (poolkit.roi_align, {"out": X.copy()}, "out has shape [1, 2, 4, 4]"),
    (poolkit.roi_pool, {"spatial_scale": (1, -1)}, "spatial_scale"),
    (poolkit.roi_pool, {"return_indices": True, "out": (GRAD,)}, "out has 1 arrays"),
    (poolkit.multilevel_roi_align, {"features": []}, "the number of feature maps is 0"),
    (poolkit.multilevel_roi_align, {"features": [X, X[:, :1]]}, "features[1] has shape"),
    (poolkit.multilevel_roi_align, {"spatial_scales": [1]}, "spatial_scales"),
    (poolkit.multilevel_roi_align, {"levels": [2]}, "levels[0] is 2"),
    (poolkit.roi_align_backward, {"grad_output": GRAD[0]}, "grad_output has shape [2, 2, 2]"),
    (poolkit.roi_align_backward, {"input_shape": (1, 2, -4, 4)}, "[1, 2, -4, 4]"),
    (poolkit.roi_align_backward, {"out": GRAD.copy()}, "out has shape [1, 2, 2, 2]"),
    (poolkit.roi_pool_backward, {"indices": INDICES + 16}, "indices"),
    (poolkit.multilevel_roi_align_backward, {"out": []}, "out has 0 arrays"),
    (poolkit.max_pool2d, {"kernel_size": 5}, "kernel_size is [5, 5]"),
    (poolkit.max_pool2d, {"kernel_size": (2, 2, 2)}, "kernel_size is (2, 2, 2)"),
    (poolkit.max_pool2d, {"stride": 0}, "stride is [0]"),
    (poolkit.max_pool2d, {"dilation": [1] * 6}, "dilation has 6"),
    (poolkit.max_pool2d, {"padding": -1}, "padding is [-1, -1]"),
    (poolkit.max_pool2d, {"padding": "full"}, "padding is 'full'"),
    (poolkit.max_pool2d, {"padding": [(1, 1, 1), 0]}, "padding[0] is (1, 1, 1)"),
    (poolkit.max_pool2d_backward, {"indices": INDICES - 2}, "indices"),
    (poolkit.max_pool2d_backward, {"index_kind": "tensor"}, "index_kind is 'tensor'"),
    (poolkit.max_pool3d_grad, {"kernel_size": 2}, "grad_output has shape"),
    (cann.roi_pooling, {"pooled_w": 0}, "pooled_w is 0"),
    (cann.roi_align, {"outputHeight": -1}, "outputHeight is -1"),
    (cann.max_pool, {"autoPad": 1}, "autoPad is 1"),
    (cann.max_pool, {"dilations": [2]}, "dilations is [2]"),
    (cann.max_pool3d_grad, {"padding": "same"}, "padding"),
    (cann.max_pool3d_grad, {"data_format": "\ud800"}, "data_format"),
]

BAD_TYPES = [
    (poolkit.roi_align, {"x": X.tolist()}, "x is of type list"),
    (poolkit.roi_align, {"x": X.astype(np.int32)}, "x has type int32"),
    (poolkit.roi_align, {"x": X.astype(object)}, "x has type object"),
    (poolkit.roi_align, {"x": np.ma.masked_equal(X, 1)}, "x is a masked array"),
    (poolkit.roi_align, {"boxes": None}, "boxes is of type NoneType"),
    (poolkit.roi_align, {"output_size": 2.0}, "output_size is 2.0"),
    (poolkit.roi_align, {"spatial_scale": "1"}, "spatial_scale is '1'"),
    (poolkit.roi_align, {"aligned": "no"}, "aligned is 'no'"),
    (poolkit.roi_align, {"out": GRAD.astype(np.float64)}, "out has type float64"),
    (poolkit.roi_pool, {"out": (GRAD, INDICES)}, "out is of type tuple"),
    (poolkit.multilevel_roi_align, {"features": X}, "features is of type ndarray"),
    (poolkit.multilevel_roi_align, {"spatial_scales": 1}, "spatial_scales is 1"),
    (poolkit.multilevel_roi_align, {"levels": [0.5]}, "levels[0] is 0.5"),
    (poolkit.max_pool2d, {"x": X.astype(bool)}, "x has type bool"),
    (poolkit.max_pool2d, {"kernel_size": (2, None)}, "kernel_size[1] is None"),
    (poolkit.max_pool2d_backward, {"indices": INDICES.astype(np.uint8)}, "indices has type uint8"),
    (cann.roi_pooling, {"roi_actual_num": np.int64([1])}, "roi_actual_num has type int64"),
    (cann.roi_align, {"x": X.astype(np.float16)}, "boxes has type float32"),
    (cann.max_pool, {"x": X.astype(np.float64)}, "has type float64"),
]


@pytest.mark.parametrize(
    ("error", "function", "changes", "message"),
    [(ValueError, *case) for case in BAD_VALUES] + [(TypeError, *case) for case in BAD_TYPES],
)
def test_refusal_names_the_argument(error, function, changes, message):
    function(**VALID[function])
    with pytest.raises(error, match=re.escape(message)):
        function(**VALID[function] | changes)


@pytest.mark.parametrize("pool", [poolkit.roi_align, poolkit.roi_pool])
@pytest.mark.parametrize("row", [[1, 0, 0, 2, 2], [-1, 0, 0, 2, 2], [0, np.nan, 0, 2, 2]])
def test_a_bad_box_is_named_and_nothing_is_written(pool, row):
    out = np.full((2, 2, 2, 2), 7, np.float32)
    with pytest.raises(ValueError, match="boxes row 1"):
        pool(X, [[0, 0, 0, 2, 2], row], 2, out=out)
    assert (out == 7).all()


def test_a_result_too_large_for_memory():
    x = np.broadcast_to(np.float32(1), (1 << 20, 1 << 20, 1 << 14))
    with pytest.raises(MemoryError):
        poolkit.max_pool1d(x, 1)
