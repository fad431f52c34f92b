"""poolkit.torch on CUDA tensors. It fails without a GPU; scripts/test-on-gpu.sh runs it."""

import functools

import pytest
import torch
import torch.nn.functional as F
import torchvision

import poolkit
import poolkit.torch as pt

GPU = "cuda"


def make_boxes(device):
    generator = torch.Generator().manual_seed(1)
    corners = torch.rand(40, 2, generator=generator) * 90 - 10
    sizes = torch.rand(40, 2, generator=generator) * 60
    images = torch.randint(2, (40, 1), generator=generator)
    return torch.cat([images, corners, corners + sizes], dim=1).to(device)


def pyramid(x, boxes):
    maps = [x, x[:, :, ::2, ::2]]
    return pt.multilevel_roi_align(maps, boxes, 7, [0.25, 0.125], 2, canonical_size=64.0)


def rotated(x, boxes):
    """A GPU's sine and cosine may differ in the last bit of a float64."""
    angles = boxes[:, 1:2] * (x.dtype != torch.float64)
    rows = torch.cat([boxes[:, :3], boxes[:, 3:] - boxes[:, 1:3], angles], dim=1)
    return pt.roi_align_rotated(x, rows, (7, 5), 0.25)


def volume(x):
    return x.unflatten(2, (4, 5))


def in_volume(x, boxes):
    rows = torch.cat([boxes[:, :3], boxes[:, 1:2] / 5, boxes[:, 3:], boxes[:, 3:4] / 5], dim=1)
    return pt.roi_align3d(volume(x), rows, (2, 3, 4), 0.25)


def unpooled(x, _):
    return pt.max_unpool2d(*pt.max_pool2d(x, 3, 2, 1, return_indices=True), 3, 2, 1, x.shape)


OPERATORS = {
    "roi_align": lambda x, boxes: pt.roi_align(x, boxes, (7, 5), 0.25, 0, True),
    "multilevel_roi_align": pyramid,
    "roi_pool": lambda x, boxes: pt.roi_pool(x, boxes, 7, 0.25),
    "max_pool1d": lambda x, _: pt.max_pool1d(x.flatten(2), 2),
    "max_pool2d": lambda x, _: pt.max_pool2d(x, 3, 2, 1),
    "max_pool3d": lambda x, _: pt.max_pool3d(volume(x), 3, 1, 1),
    "roi_align_rotated": rotated,
    "roi_align3d": in_volume,
    "avg_pool2d": lambda x, _: pt.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "avg_pool3d": lambda x, _: pt.avg_pool3d(volume(x), 2),
    "adaptive_avg_pool2d": lambda x, _: pt.adaptive_avg_pool2d(x, 3),
    "global_avg_pool2d": lambda x, _: pt.adaptive_avg_pool2d(x, 1),
    "adaptive_max_pool2d": lambda x, _: pt.adaptive_max_pool2d(x, 3),
    "max_unpool2d": unpooled,
}
each_operator = pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)


def normal(shape, device, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device, dtype)


def features(device, dtype=torch.float32, seed=0):
    return normal((2, 19, 20, 24), device, dtype, seed)


def forward_and_backward(operator, x):
    x = x.detach().requires_grad_()
    pooled = operator(x, make_boxes(x.device))
    (gradient,) = torch.autograd.grad(pooled, x, normal(pooled.shape, x.device, x.dtype))
    return pooled.detach(), gradient


@each_operator
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_results_have_the_cpus_bits_and_gradients_repeat(operator, dtype, layout):
    x = features("cpu", dtype).contiguous(memory_format=layout)
    expected, expected_gradient = forward_and_backward(operator, x)
    pooled, gradient = forward_and_backward(operator, x.to(GPU))
    assert torch.equal(pooled.cpu(), expected)
    assert torch.equal(operator(x.to(GPU), make_boxes(GPU)).cpu(), expected)
    assert torch.equal(forward_and_backward(operator, x.to(GPU))[1], gradient)
    # A few roundings at the size of the largest sum.
    allowed = max(torch.finfo(dtype).eps, 8 * torch.finfo(torch.float32).eps)
    if dtype == torch.float64:
        allowed = 8 * torch.finfo(dtype).eps
    allowed *= expected_gradient.abs().max().item()
    torch.testing.assert_close(gradient.cpu(), expected_gradient, rtol=0, atol=allowed)


@each_operator
def test_work_goes_on_the_current_stream(operator):
    x, boxes, late = features(GPU), make_boxes(GPU), features(GPU, seed=2)
    expected = operator(late, boxes)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)  # A kernel on any other stream would see the old x.
        x.copy_(late)
        pooled = operator(x, boxes)
    torch.cuda.synchronize()
    assert torch.equal(pooled, expected)


@each_operator
def test_a_captured_training_step_follows_its_inputs(operator):
    x, boxes = features(GPU).requires_grad_(), make_boxes(GPU)

    def step():
        pooled = operator(x, boxes)
        return pooled.detach(), *torch.autograd.grad(pooled, x, pooled.detach())

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.detach().copy_(features(GPU, seed=2))
    boxes[:, 1:] += 3
    graph.replay()
    assert all(map(torch.equal, captured, step()))


@pytest.mark.parametrize("name", ["roi_align", "multilevel_roi_align", "roi_pool"])
def test_a_bad_box_gives_nan_and_no_gradient(name):
    x, boxes = features(GPU).requires_grad_(), make_boxes(GPU)[:3]
    boxes[0, 0], boxes[2, 3] = 2, torch.nan
    pooled, good = OPERATORS[name](x, boxes), OPERATORS[name](x, boxes[1:2])
    assert pooled[::2].isnan().all()
    assert torch.equal(pooled[1:2], good)
    assert torch.equal(*(torch.autograd.grad(result.sum(), x)[0] for result in (pooled, good)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_unpooling_of_more_cells_than_the_cache_holds(layout):
    x = normal((2, 40, 256, 512), GPU).contiguous(memory_format=layout)
    pooled, indices = F.max_pool2d(x, 2, return_indices=True)
    assert torch.equal(pt.max_unpool2d(pooled, indices, 2), F.max_unpool2d(pooled, indices, 2))


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(TypeError, match="boxes is on cpu"):
        pt.roi_align(features(GPU), make_boxes("cpu"), 7)


def test_the_array_functions_take_cuda_tensors():
    x = torch.randint(256, (2, 3, 9, 9), dtype=torch.uint8)
    pooled = poolkit.max_pool2d(x.to(GPU), 3, padding="same")
    assert pooled.is_cuda
    assert torch.equal(pooled.cpu(), poolkit.max_pool2d(x, 3, padding="same"))


ORIGINALS = {
    "roi_align": functools.partial(torchvision.ops.roi_align, output_size=7, spatial_scale=0.25),
    "roi_pool": functools.partial(torchvision.ops.roi_pool, output_size=7, spatial_scale=0.25),
    "max_pool2d": lambda x, _: F.max_pool2d(x, 3, 2, 1),
    "avg_pool2d": lambda x, _: F.avg_pool2d(x, 3, 2, 1),
}


@pytest.mark.parametrize("original", ORIGINALS.values(), ids=ORIGINALS)
@pytest.mark.parametrize("cuda", [False, True])
def test_accelerate_takes_cuda_tensors_only_when_asked(original, cuda, monkeypatch):
    x = features(GPU)
    expected = forward_and_backward(original, x)
    launches = []
    launch = pt._job.launch
    monkeypatch.setattr(pt._job, "launch", lambda *job: launches.append(launch(*job)))
    with pt.accelerate(cuda=cuda):
        actual = forward_and_backward(original, x)
    assert len(launches) == (2 if cuda else 0)
    # torchvision's GPU kernels fuse multiplies and adds, which moves their samples slightly.
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


NONDETERMINISTIC = {
    "adaptive_avg_pool2d": lambda x, _: F.adaptive_avg_pool2d(x, (7, 5)),
    "adaptive_avg_pool3d": lambda x, _: F.adaptive_avg_pool3d(volume(x), (1, 2, 1)),
    "adaptive_max_pool2d": lambda x, _: F.adaptive_max_pool2d(x, (7, 5)),
    "adaptive_max_pool3d": lambda x, _: F.adaptive_max_pool3d(volume(x), 3),
    "avg_pool3d": lambda x, _: F.avg_pool3d(volume(x), 3, 1),
    "max_pool3d": lambda x, _: F.max_pool3d(volume(x), 3, 1),
    "max_unpool2d": lambda x, _: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
}


@pytest.mark.parametrize("original", NONDETERMINISTIC.values(), ids=NONDETERMINISTIC)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_accelerate_trains_under_deterministic_algorithms(original, layout):
    x = features(GPU).contiguous(memory_format=layout)
    expected = forward_and_backward(original, x)
    torch.use_deterministic_algorithms(True)
    try:
        with pt.accelerate(cuda=True):
            first, second = (forward_and_backward(original, x) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(map(torch.equal, first, second))
    torch.testing.assert_close(first, expected)
    assert first[0].stride() == expected[0].stride()
