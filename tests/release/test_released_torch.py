"""Code written for a released poolkit.torch still runs, and what it saved still opens."""

import torch
from tests.release.interfaces import broken_names, each_release, lines_of, python_names

import poolkit.torch


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_stride=True)


@each_release
def test_names_and_signatures(release):
    assert broken_names(lines_of(release / "torch.txt"), python_names("poolkit.torch")) == []


@each_release
def test_operator_schemas(release):
    for before in map(torch._C.parse_schema, lines_of(release / "schemas.txt")):
        now = getattr(torch.ops.poolkit, before.name.removeprefix("poolkit::")).default._schema
        assert now.is_backward_compatible_with(before), f"{before} has become {now}"


@each_release
def test_pickled_modules(release):
    # This allows a class only under its present path, so the paths in the file must be those.
    public = [getattr(poolkit.torch, name) for name in poolkit.torch.__all__]
    with torch.serialization.safe_globals(public):
        calls = torch.load(release / "modules.pt", weights_only=True)
    for module, inputs, expected in calls:
        assert_equal(module(*inputs), expected)


@each_release
def test_exported_program(release):
    program = torch.export.load(release / "program.pt2")
    inputs, _ = program.example_inputs
    assert_equal(program.module()(*inputs), torch.load(release / "program_results.pt"))
