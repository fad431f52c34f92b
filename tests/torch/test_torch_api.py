"""public_api.txt is released. Add to it with the API; whatever leaves it breaks users' code."""

from pathlib import Path

import torch
from tests.api_listing import listing, undocumented

import poolkit.torch


def test_names_arguments_defaults_and_operator_schemas():
    # Saved torch.export programs name the operators, so their schemas are API too.
    names = [name for name in torch.ops.poolkit if name != "name"]
    schemas = {str(getattr(torch.ops.poolkit, name).default._schema) for name in names}
    released = set(Path(__file__).with_name("public_api.txt").read_text().splitlines())
    assert listing(poolkit.torch) | schemas == released


def test_everything_has_a_docstring():
    assert undocumented(poolkit.torch) == []
