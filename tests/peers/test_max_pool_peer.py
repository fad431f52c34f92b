import math
from dataclasses import dataclass

import pytest
import torch
from peer_problems import assert_equal, draws, wide, with_gradient
from torch.nn import functional

import poolkit


@dataclass
class Windows:
    """Each field has one entry per spatial axis."""

    sizes: list
    kernel: list
    stride: list
    dilation: list

    @property
    def spans(self):
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]

    def same_pads(self, odd_cell_first=False):
        pads = []
        for size, stride, span in zip(self.sizes, self.stride, self.spans, strict=True):
            total = max((math.ceil(size / stride) - 1) * stride + span - size, 0)
            before = (total + odd_cell_first) // 2
            pads.append((before, total - before))
        return pads

    def pytorch(self, x, pads, ceil_mode=False):
        """Values and indices with any pads, which PyTorch itself does not take."""
        last_axis_first = [side for pair in reversed(pads) for side in pair]
        padded = functional.pad(x, last_axis_first, value=-math.inf)
        pool = getattr(functional, f"max_pool{len(self.sizes)}d")
        y, found = pool(padded, self.kernel, self.stride, 0, self.dilation, ceil_mode, True)
        cells = torch.arange(math.prod(self.sizes)).view(self.sizes)
        indices = functional.pad(cells, last_axis_first, value=-1).flatten()[found]
        axes = zip(self.sizes, pads, self.stride, strict=True)
        starting_in_time = [slice(math.ceil((size + pad[0]) / step)) for size, pad, step in axes]
        return y[(..., *starting_in_time)], indices[(..., *starting_in_time)]


def windows(draw, axes, dilated=True):
    kernels = {1: [1, 2, 3, 4, 7, 20], 2: [1, 2, 2, 3, 3, 4, 5, 9], 3: [1, 2, 2, 3, 3, 4]}[axes]

    def per_axis(choices):
        square = draw.flag()
        return [draw.choice(choices)] * axes if square else draw.choices(choices, k=axes)

    result = Windows([], per_axis(kernels), per_axis([1, 1, 2, 2, 3, 5]), [1] * axes)
    if dilated and draw.random() < 0.3:
        result.dilation = per_axis([1, 2, 3])
    slack = {1: [70], 2: [8, 36], 3: [3, 4, 18]}[axes]
    result.sizes = [span + draw.randint(0, n) for span, n in zip(result.spans, slack, strict=True)]
    return result


def features(draw, w, dtype):
    return draw.features((draw.randint(1, 2), draw.choice([1, 3, 8, 19]), *w.sizes), dtype)


def check_everything(ops, draw, x, options, pytorch):
    """Compares values, indices and each way to a gradient with those of `pytorch(x)`."""
    axes = len(options[0])
    pool, backward = (getattr(ops, f"max_pool{axes}d{name}") for name in ("", "_backward"))
    y, grad, grad_x = with_gradient(
        lambda x: pytorch(x)[0], x, lambda shape: draw.integers(shape, x.dtype)
    )
    y, grad_x = y.to(x.dtype), grad_x.to(x.dtype)
    assert_equal(pool(x, *options), y, draw)
    assert_equal(pool(x, *options, True), (y, pytorch(wide(x))[1]), draw)
    for kind in "plane", "window":
        _, indices = pool(x, *options, True, index_kind=kind)
        assert_equal(backward(grad, indices, x.shape, *options, index_kind=kind), grad_x, draw)
    if axes == 3:
        assert_equal(ops.max_pool3d_grad(x, grad, *options), grad_x, draw)


def check_pytorchs_options(ops, dtype, axes, draw):
    w = windows(draw, axes)
    x = features(draw, w, dtype)
    if draw.random() < 0.3:
        chance = torch.rand(x.shape, generator=draw.generator)
        x[chance < draw.choice([0.3, 0.95])] = -math.inf
        x[chance < 0.03] = math.nan
        x[chance > 0.99] = math.inf
    if draw.random() < 0.2:
        x = x[0]
    pads = [draw.randint(0, k // 2) for k in w.kernel]
    options = w.kernel, w.stride, pads, w.dilation, draw.flag()
    pool = getattr(functional, f"max_pool{axes}d")
    check_everything(ops, draw, x, options, lambda x: pool(x, *options, True))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pytorchs_options_give_its_results_also_with_nan_and_infinities(ops, dtype, axes):
    for draw in draws(60):
        check_pytorchs_options(ops, dtype, axes, draw)


def check_other_padding(ops, dtype, axes, draw):
    w = windows(draw, axes)
    uneven = [(draw.randrange(k), draw.randrange(k)) for k in w.kernel]
    padding, pads, ceil_mode = draw.choice(
        [
            (uneven, uneven, False),
            (uneven, uneven, True),
            ("same", w.same_pads(), False),
            ("same_lower", w.same_pads(odd_cell_first=True), False),
            ("valid", [(0, 0)] * axes, False),
        ]
    )
    options = w.kernel, w.stride, padding, w.dilation, ceil_mode
    x = features(draw, w, dtype)
    check_everything(ops, draw, x, options, lambda x: w.pytorch(x, pads, ceil_mode))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_uneven_and_named_padding_equal_pytorch_on_a_padded_input(ops, dtype, axes):
    for draw in draws(40):
        check_other_padding(ops, dtype, axes, draw)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8], ids=str)
def test_integers_equal_pytorch(ops, dtype):
    for draw in draws(30):
        w = windows(draw, 2)
        x = (features(draw, w, torch.float32) * 40).int().to(dtype)
        options = w.kernel, w.stride, [k // 2 for k in w.kernel], w.dilation, draw.flag()
        y, indices = functional.max_pool2d(wide(x), *options, True)
        assert_equal(ops.max_pool2d(x, *options, True), (y.to(dtype), indices), draw)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_specified_max_pool_equals_pytorch(dtype):
    for draw in draws(60):
        w, ceil_mode = windows(draw, 2, dilated=False), draw.flag()
        x = features(draw, w, dtype)
        pads = [(draw.randint(0, k // 2), draw.randint(0, k // 2)) for k in w.kernel]
        (top, bottom), (left, right) = pads
        actual = poolkit.cann.max_pool(
            x, w.kernel, w.stride, pads=[top, left, bottom, right], ceilMode=int(ceil_mode)
        )
        assert_equal(actual, w.pytorch(wide(x), pads, ceil_mode)[0].to(dtype), draw)


def check_specified_gradient(draw, dtype, padding, data_format):
    w = windows(draw, 3, dilated=False)
    x = features(draw, w, dtype)
    given = [(draw.randint(0, k // 2), draw.randint(0, k // 2)) for k in w.kernel]
    # The specification sizes the output with twice the front pad; a forward pass uses both.
    calculated = draw.choice([given, [(front, front) for front, _ in given]])
    pads = {"SAME": w.same_pads(), "VALID": [(0, 0)] * 3, "CALCULATED": calculated}[padding]
    y, grad, expected = with_gradient(
        lambda x: w.pytorch(x, pads)[0], x, lambda shape: draw.integers(shape, dtype)
    )
    order = ["NCDHW".index(axis) for axis in data_format]
    actual = poolkit.cann.max_pool3d_grad(
        *(tensor.to(dtype).permute(order).contiguous() for tensor in (x, y, grad)),
        *([[1, 1, *values][axis] for axis in order] for values in (w.kernel, w.stride)),
        padding,
        [side for pair in given for side in pair],
        data_format,
    )
    assert_equal(actual, expected.to(dtype).permute(order), draw)


@pytest.mark.parametrize("data_format", ["NCDHW", "NDHWC"])
@pytest.mark.parametrize("padding", ["SAME", "VALID", "CALCULATED"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_specified_max_pool3d_grad_equals_pytorchs_gradient(dtype, padding, data_format):
    for draw in draws(20):
        check_specified_gradient(draw, dtype, padding, data_format)
