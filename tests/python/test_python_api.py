"""The package is whole: mirrored by the reference, documented, typed and versioned."""

import inspect
import re
import sys
from importlib import resources
from pathlib import Path

import pytest
from tests.release.interfaces import undocumented

import poolkit

FOLDER = Path(__file__).parent


def test_the_reference_mirrors_every_operator():
    operators = [name for name in poolkit.__all__ if "pool" in name or "align" in name]
    assert sorted(poolkit.reference.__all__) == sorted(operators)
    for name in operators:
        ours, reference = getattr(poolkit, name), getattr(poolkit.reference, name)
        assert inspect.signature(reference) == inspect.signature(ours)


@pytest.mark.parametrize("module", [poolkit, poolkit.cann, poolkit.reference])
def test_everything_has_a_docstring(module):
    assert undocumented(module) == []


@pytest.mark.parametrize(("name", "needed"), [("torch", "torch"), ("onnx", "onnxruntime")])
def test_an_optional_part_says_what_it_lacks(name, needed, monkeypatch):
    monkeypatch.delitem(vars(poolkit), name, raising=False)
    for module in [module for module in sys.modules if module.startswith(f"poolkit.{name}")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, needed, None)
    with pytest.raises(AttributeError, match=f"poolkit.{name} cannot be imported: .*{needed}"):
        getattr(poolkit, name)


def test_the_package_is_typed_and_has_the_projects_version():
    assert resources.files(poolkit).joinpath("py.typed").is_file()
    header = (FOLDER.parents[1] / "include/poolkit/version.h").read_text()
    assert poolkit.__version__.split(".") == re.findall(r"define POOLKIT_VERSION_\w+ (\d+)", header)
