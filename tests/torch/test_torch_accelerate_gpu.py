"""What accelerate(cuda=True) takes, with the CPU's kernels standing in for a GPU's."""

import pytest
import torch
import torch.nn.functional as F
from torch_support import channels_last, with_gradient

import poolkit
from poolkit.torch import _accelerate, _replacements, _span_replacements, accelerate

# On a GPU, each of these raises under deterministic algorithms. On the CPU poolkit declines most.
CALLS = {
    "large bins": (lambda x: F.adaptive_avg_pool2d(x, (1, 2)), (2, 3, 20, 30)),
    "bins of one axis": (lambda x: F.adaptive_avg_pool1d(x, 3), (2, 3, 7)),
    "channels-last bins": (lambda x: F.adaptive_avg_pool2d(channels_last(x), 3), (2, 3, 7, 7)),
    "bins of a volume": (lambda x: F.adaptive_avg_pool3d(x, (1, 1, 2)), (1, 2, 7, 7, 14)),
    "no images": (lambda x: F.adaptive_avg_pool2d(x, 3), (0, 3, 7, 7)),
    "adaptive maxima": (lambda x: F.adaptive_max_pool2d(x, 3), (2, 3, 7, 7)),
    "large windows": (lambda x: F.avg_pool3d(x, 7, divisor_override=-2), (1, 2, 7, 7, 14)),
    "a view": (lambda x: F.max_pool3d(x.mT, 3, 2, return_indices=True), (2, 5, 6, 7)),
    "a dilated frame": (lambda x: F.max_pool3d(x, (1, 3, 3), 1, dilation=2), (1, 2, 1, 6, 7)),
    "unpooling": (lambda x: F.max_unpool2d(x, 2 * x.argsort().long(), 2), (2, 3, 1, 4)),
}


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    for module in (_replacements, _span_replacements):
        monkeypatch.setattr(module, "on_gpu", lambda tensor: True)
    _accelerate._remembering.cache_clear()
    yield
    _accelerate._remembering.cache_clear()
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", CALLS)
def test_nothing_is_left_to_a_kernel_that_would_raise(name, dtype, launches):
    function, shape = CALLS[name]
    x = torch.randn(shape, dtype=dtype)
    expected = with_gradient(function, x)
    torch.use_deterministic_algorithms(True)
    with accelerate():
        torch.testing.assert_close(with_gradient(function, x), expected)
    assert len(launches) == (1 if name == "unpooling" else 2)  # Its gradient is a gather.


def test_the_gpus_kernels_are_all_replaced(monkeypatch):
    def cuda_kernels():
        tables = map(torch._C._dispatch_dump_table, _span_replacements.KERNELS)
        return [line for table in tables for line in table.splitlines() if line.startswith("CUDA:")]

    originals = cuda_kernels()
    monkeypatch.setattr(poolkit, "has_cuda", lambda: True)
    with accelerate(cuda=True):
        assert all(now != then for now, then in zip(cuda_kernels(), originals, strict=True))
    assert len(originals) == len(_span_replacements.KERNELS)
