import torch

from poolkit.torch import accelerate

BOXES = torch.tensor(
    [[1, 1.5, 2, 9, 11], [0, -2, 0.25, 6, 5], [1, 30, 30, 40, 40], [0, 3, 3, 3, 3]]
)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def random_boxes(count, side):
    """[count, 4], of every size that a pyramid tells apart."""
    corners = torch.rand(count, 2) * side / 2
    return torch.cat([corners, corners + side * 2 ** (-6 * torch.rand(count, 2))], dim=1)


def assert_identical(actual, expected, strides=True):
    torch.testing.assert_close(
        actual, expected, rtol=0, atol=0, equal_nan=True, check_stride=strides
    )


def with_gradient(function, input, *arguments, **options):
    """The results, then the gradient for weights whose sums are exact in any order."""
    input = input.detach().requires_grad_()
    results = function(input, *arguments, **options)
    results = results if isinstance(results, tuple) else (results,)
    weights = (torch.arange(results[0].numel()) % 5).view(results[0].shape).to(results[0])
    return *results, *torch.autograd.grad(results[0], input, weights)


def outcome(call):
    try:
        return call()
    except (RuntimeError, IndexError, ValueError) as error:
        return type(error), str(error).splitlines()[0]


def before_and_under(call):
    expected = call()
    with accelerate():
        return call(), expected
