"""Seeded random tensors and boxes."""

import random

import torch


class Draw(random.Random):
    """The choices for one problem. A failure names the seed, which reproduces it."""

    def __init__(self, seed):
        super().__init__(seed)
        self.name = f"seed {seed}"
        self.generator = torch.Generator().manual_seed(seed)

    def flag(self):
        return self.random() < 0.5

    def channels(self):
        return self.choice([1, 2, 3, 7, 8, 9, 17, 33, 70])

    def normal(self, shape, dtype):
        return self.in_any_layout(torch.randn(shape, generator=self.generator).to(dtype))

    def integers(self, shape, dtype):
        """Few enough values that maxima tie, and small enough that their sums are exact."""
        return self.in_any_layout(torch.randint(-3, 4, shape, generator=self.generator).to(dtype))

    def features(self, shape, dtype):
        return self.choice([self.normal, self.integers])(shape, dtype)

    def in_any_layout(self, tensor):
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if self.flag() else tensor

    def interval(self, cells):
        """The two ends of a box along one axis, in cells of the map."""
        start, end = sorted(self.uniform(0, cells) for _ in range(2))
        kind = self.choice(["inside"] * 3 + ["astride", "outside", "tiny", "inverted", "border"])
        if kind == "astride":
            start, end = sorted(self.uniform(-cells, 2 * cells) for _ in range(2))
        elif kind == "outside":
            shift = self.choice([-1, 1]) * (cells + 2)
            start, end = start + shift, end + shift
        elif kind == "tiny":
            end = start + self.choice([0, 1e-4, 0.3, 1])
        elif kind == "inverted":
            start, end = end, start
        elif kind == "border":
            start = self.choice([-2, -1.5, -1, -0.5, 0, cells - 1])
            end = cells + self.choice([-1, -0.5, 0, 0.5, 1, 2])
        step = self.choice([None, None, 0.5, 1])  # Cell edges and halves are where rounding shows.
        return [round(end / step) * step if step else end for end in (start, end)]

    def boxes(self, shape, scale_y, scale_x):
        batch, _, height, width = shape
        rows = []
        for _ in range(self.randint(1, 24)):
            x1, x2 = (end / scale_x for end in self.interval(width))
            y1, y2 = (end / scale_y for end in self.interval(height))
            rows.append([self.randrange(batch), x1, y1, x2, y2])
        return torch.tensor(rows, dtype=torch.float32)

    def map_shape(self):
        sides = [self.choice([1, 2, self.randint(3, 20), self.randint(21, 64)]) for _ in range(2)]
        return (self.randint(1, 3), self.channels(), *sides)

    def scale(self):
        return self.choice([1.0, 0.5, 0.25, 0.0625, 2.0, 0.3, 1 / 7])

    def bins(self):
        return self.randint(1, 9), self.choice([1, 2, 3, 5, 7, 9, 14])


def draws(count):
    return map(Draw, range(count))


def wide(tensor):
    """A planar copy in the type that poolkit computes in."""
    dtype = torch.promote_types(tensor.dtype, torch.float32)
    return torch.empty(tensor.shape, dtype=dtype).copy_(tensor)


def with_gradient(function, x, make_gradient):
    """The result of a PyTorch function on widened x, a gradient for it, and that of x."""
    x = wide(x).requires_grad_()
    y = function(x)
    grad_y = make_gradient(y.shape)
    return y.detach(), grad_y, torch.autograd.grad(y, x, wide(grad_y))[0]


def assert_equal(actual, expected, draw):
    """NaN equals NaN; nothing else is forgiven."""
    torch.testing.assert_close(
        actual, expected, rtol=0, atol=0, equal_nan=True, msg=lambda text: f"{draw.name}: {text}"
    )


def assert_same_bits(actual, expected, draw):
    assert_equal(actual, expected, draw)
    assert torch.equal(actual.signbit(), expected.signbit()), f"{draw.name}: the sign of a zero"


def assert_same_sums(actual, expected, magnitude, draw):
    """For sums that are added in another order. `magnitude` sums the terms' absolute values."""
    assert actual.shape == expected.shape, draw.name
    result = torch.finfo(actual.dtype)
    reordering = 32 * torch.finfo(expected.dtype).eps * magnitude
    rounding = result.eps / 2 * expected.abs().clamp(min=result.smallest_normal)
    excess = (actual - expected).abs() - (reordering + rounding)
    assert (excess <= 0).all(), f"{draw.name}: {excess.max()} beyond the rounding error"
