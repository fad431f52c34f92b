from tests.release.interfaces import undocumented

import poolkit.torch


def test_everything_has_a_docstring():
    assert undocumented(poolkit.torch) == []
