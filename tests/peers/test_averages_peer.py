"""Averages, adaptive pools and unpooling against PyTorch, on random problems."""

import math

import pytest
import torch
import torch.nn.functional as F
from peer_problems import (
    assert_equal,
    assert_same_bits,
    assert_same_sums,
    draws,
    wide,
    with_gradient,
)

each_rank = pytest.mark.parametrize("axes", [1, 2, 3])


def draw_shape(draw, axes, least=1):
    sides = [draw.randint(least, least + (60, 20, 7)[axes - 1]) for _ in range(axes)]
    return draw.randint(1, 2), draw.channels(), *sides


def assert_same_gradient(backward, function, x, draw):
    _, grad_y, expected = with_gradient(function, x, lambda shape: draw.normal(shape, x.dtype))
    magnitude = with_gradient(function, x, lambda _: grad_y.abs())[2].abs()
    assert_same_sums(backward(grad_y), expected, magnitude, draw)


def assert_accurate(actual, function, x, draw):
    error = (actual - function(x.double())).abs()
    assert (error <= 2**-19 * function(x.double().abs())).all(), draw.name


@each_rank
def test_averages_of_up_to_256_cells_have_pytorchs_bits(ops, dtype, axes):
    name = f"avg_pool{axes}d"
    for draw in draws(20):
        x = draw.features(draw_shape(draw, axes), dtype)
        kernel = [draw.randint(1, min(side, (60, 16, 6)[axes - 1])) for side in x.shape[2:]]
        stride, padding = (
            [draw.randint(1, 3) for _ in kernel],
            [draw.randint(0, k // 2) for k in kernel],
        )
        options = [kernel, stride, padding, draw.flag(), draw.flag()]
        options += [draw.choice([None, None, 1, 7])] * (axes > 1)

        def peer(x, options=options):
            return getattr(F, name)(x, *options)

        def backward(grad_y, x=x, options=options):
            return getattr(ops, f"{name}_backward")(grad_y, x.shape, *options)

        assert_same_bits(getattr(ops, name)(x, *options), peer(wide(x)).to(dtype), draw)
        assert_same_gradient(backward, peer, x, draw)


@each_rank
def test_larger_averages_are_accurate(ops, axes):
    least = (257, 17, 7)[axes - 1]
    for draw in draws(8):
        x = draw.normal(draw_shape(draw, axes, least), torch.float32) + draw.choice([0, 100])
        kernel = [draw.randint(least, side) for side in x.shape[2:]]
        window = kernel, draw.randint(2, 5), draw.randint(0, 3), draw.flag(), draw.flag()
        for name, options in (f"avg_pool{axes}d", window), (f"adaptive_avg_pool{axes}d", [1]):
            actual = getattr(ops, name)(x, *options)
            assert_accurate(actual, lambda x, n=name, o=options: getattr(F, n)(x, *o), x, draw)


@each_rank
def test_adaptive_averages_have_pytorchs_planar_bits(ops, dtype, axes):
    name = f"adaptive_avg_pool{axes}d"
    for draw in draws(20):
        x = draw.features(draw_shape(draw, axes), dtype)
        # Two bins or more: PyTorch's one cell is a mean(), and these have at most 256 cells.
        size = [draw.randint(2, 9) for _ in range(axes)]
        assert math.prod(n // bins + 2 for n, bins in zip(x.shape[2:], size, strict=True)) <= 256

        def peer(x, size=size):
            return getattr(F, name)(x, size)

        def backward(grad_y, x=x, size=size):
            return getattr(ops, f"{name}_backward")(grad_y, x.shape, size)

        assert_same_bits(getattr(ops, name)(x, size), peer(wide(x)).to(dtype), draw)
        assert_same_gradient(backward, peer, x, draw)


@each_rank
def test_adaptive_maxima(ops, dtype, axes):
    name = f"adaptive_max_pool{axes}d"
    for draw in draws(20):
        x = draw.features(draw_shape(draw, axes), dtype)
        x[x > 2.5], x[x < -1] = draw.choice([torch.nan, torch.inf]), -torch.inf
        size = [draw.randint(1, 9) for _ in range(axes)]

        def peer(x, size=size):
            return getattr(F, name)(x, size)

        values, indices = getattr(F, name)(wide(x), size, True)
        assert_equal(getattr(ops, name)(x, size, True), (values.to(dtype), indices), draw)
        assert_equal(getattr(ops, name)(x, size), values.to(dtype), draw)
        _, grad_y, grad_x = with_gradient(peer, x, lambda shape, d=draw: d.integers(shape, dtype))
        actual = getattr(ops, f"{name}_backward")(grad_y, indices, x.shape, size)
        assert_equal(actual, grad_x.to(dtype), draw)


@each_rank
def test_unpooling(ops, dtype, axes):
    name = f"max_unpool{axes}d"
    for draw in draws(20):
        whole = draw.normal(draw_shape(draw, axes, 3), dtype)
        # Windows that do not overlap, since PyTorch has no rule for equal indices.
        window = [draw.randint(2, 3) for _ in range(axes)], draw.randint(3, 4), draw.randint(0, 1)
        x, indices = getattr(F, f"max_pool{axes}d")(whole, *window, return_indices=True)
        options = *window, list(whole.shape)

        def peer(x, indices=indices, options=options):
            return getattr(F, name)(x, indices, *options)

        y, grad_y, grad_x = with_gradient(peer, x, lambda shape, d=draw: d.normal(shape, dtype))
        ours = draw.in_any_layout(indices.to(draw.choice([torch.int32, torch.int64])))
        assert_same_bits(getattr(ops, name)(x, ours, *options), y.to(dtype), draw)
        assert_same_bits(getattr(ops, f"{name}_backward")(grad_y, ours), grad_x.to(dtype), draw)
