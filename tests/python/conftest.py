import pytest

import poolkit


@pytest.fixture(params=[poolkit, poolkit.reference], ids=["tuned", "reference"])
def ops(request):
    return request.param
