"""Code written for a released poolkit.onnx still runs, and so does a model in its domain."""

import numpy as np
from tests.release.interfaces import broken_names, each_release, lines_of, python_names

import poolkit.onnx


@each_release
def test_names_and_signatures(release):
    assert broken_names(lines_of(release / "onnx.txt"), python_names("poolkit.onnx")) == []


@each_release
def test_model_in_the_domain(release):
    session = poolkit.onnx.session(release / "model.onnx")
    arrays = np.load(release / "model_arrays.npz")
    results = session.run(None, {given.name: arrays[given.name] for given in session.get_inputs()})
    for output, result in zip(session.get_outputs(), results, strict=True):
        np.testing.assert_array_equal(result, arrays[output.name], strict=True)
