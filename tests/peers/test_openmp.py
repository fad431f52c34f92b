"""Beside PyTorch there is one OpenMP runtime, since two would spin on each other's cores."""

import re
import subprocess
import sys

import pytest

POOL_AND_PRINT_MAPPINGS = """
x = torch.randn(4, 64, 128, 128)
assert torch.equal(poolkit.max_pool2d(x, 2), torch.nn.functional.max_pool2d(x, 2))
print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize("imports", ["torch, poolkit", "poolkit, torch"])
def test_one_runtime_is_loaded(imports):
    script = f"import {imports}" + POOL_AND_PRINT_MAPPINGS
    mappings = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert len(set(re.findall(r"/\S*lib[gi]?omp\S*", mappings))) == 1
