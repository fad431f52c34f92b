"""The pooling node tests that the onnx package defines."""

import numpy as np
import pytest

# Importing an operator's module records its cases. collect_testcases() would compute every other
# operator's too.
from onnx.backend.test.case.node import (  # noqa: F401
    _NodeTestCases,
    averagepool,
    globalaveragepool,
    globalmaxpool,
    maxpool,
    roialign,
)
from onnx_sessions import on_poolkit

OPERATORS = "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "RoiAlign"
CASES = [case for case in _NodeTestCases if case.model.graph.node[0].op_type in OPERATORS]
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def without_overhang(x):
    """The disputed case's means. Some releases of onnx count ceil_mode's overhang in them."""
    padded = np.pad(x, [(0, 0)] * 2 + [(0, 1)] * 3, constant_values=np.nan)
    spans = np.lib.stride_tricks.sliding_window_view(padded, (9, 9, 9), (2, 3, 4))
    return np.nanmean(spans[:, :, ::3, ::3, ::3, ::2, ::2, ::2], (5, 6, 7))


def test_all_cases_were_found():
    assert len(CASES) >= 46  # As many as onnx 1.21 has.


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case(case):
    [(inputs, expected)] = case.data_sets
    if case.name == DISPUTED:
        expected = [without_overhang(*inputs)]
    feeds = {info.name: array for info, array in zip(case.model.graph.input, inputs, strict=True)}
    outputs = on_poolkit(case.model.SerializeToString(), feeds)
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=case.rtol, atol=case.atol, strict=True)
