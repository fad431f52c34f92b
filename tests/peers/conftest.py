"""Comparisons with PyTorch and torchvision.

poolkit's reference shares its geometry with the kernels, so only another library can show a fault
in it. Every test therefore runs on both.
"""

import pytest
import torch

import poolkit


@pytest.fixture(params=[poolkit, poolkit.reference], ids=["tuned", "reference"])
def ops(request):
    return request.param


@pytest.fixture(params=["float32", "float16", "bfloat16", "float64"])
def dtype(request):
    return getattr(torch, request.param)
