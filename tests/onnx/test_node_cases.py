"""The MaxPool and RoiAlign node tests that the onnx package defines."""

import numpy as np
import pytest

# Importing an operator's module records its cases. collect_testcases() would compute every other
# operator's too.
from onnx.backend.test.case.node import _NodeTestCases, maxpool, roialign  # noqa: F401
from onnx_sessions import on_poolkit

CASES = [
    case for case in _NodeTestCases if case.model.graph.node[0].op_type in ("MaxPool", "RoiAlign")
]


def test_all_cases_were_found():
    assert len(CASES) >= 22  # As many as onnx 1.21 has.


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case(case):
    [(inputs, expected)] = case.data_sets
    feeds = {info.name: array for info, array in zip(case.model.graph.input, inputs, strict=True)}
    outputs = on_poolkit(case.model.SerializeToString(), feeds)
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=case.rtol, atol=case.atol, strict=True)
