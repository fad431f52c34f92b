"""3D ROIAlign against grid_sample and avg_pool3d, and against torchvision on one slice."""

import math

import torch
import torch.nn.functional as F
import torchvision
from peer_problems import assert_same_bits, draws


def positions(start, end, bins, ratio, aligned):
    """Of an axis's samples, in cells."""
    start, size = (start - 0.5, end - start) if aligned else (start, max(end - start, 1))
    count = bins * (ratio if ratio > 0 else math.ceil(size / bins))
    return start + (torch.arange(max(count, 0), dtype=torch.float64) + 0.5) * size / count


def by_grid_sample(x, row, bins, scales, ratio, aligned):
    """One box. A sample up to a cell outside the volume takes its border, and a further one 0."""
    image, *corners = row
    ends = zip(corners[2::-1], corners[:2:-1], scales, bins, strict=True)
    axes = [positions(start * s, end * s, count, ratio, aligned) for start, end, s, count in ends]
    if min(map(len, axes)) == 0:
        return x[0, :, :1, :1, :1].expand(-1, *bins) * 0
    cells = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
    sides = torch.tensor(x.shape[2:])
    grid = ((2 * cells + 1) / sides - 1).flip(-1)
    samples = F.grid_sample(x[int(image), None], grid[None], "bilinear", "border", False)[0]
    window = [len(axis) // count for axis, count in zip(axes, bins, strict=True)]
    return F.avg_pool3d(samples * ((cells >= -1) & (cells <= sides)).all(-1), window)


def test_result_and_gradient_are_grid_samples(ops, dtype):
    for draw in draws(30):
        shape = draw.randint(1, 2), draw.channels(), *(draw.randint(1, 7) for _ in range(3))
        bins, scales = [draw.randint(1, 4) for _ in range(3)], [draw.scale() for _ in range(3)]
        options = scales, draw.choice([-1, 0, 1, 2, 3]), draw.flag()
        rows = []
        for _ in range(draw.randint(1, 6)):
            # Off the cells' edges, where a sample that rounds otherwise could leave the volume.
            ends = torch.tensor([draw.interval(side) for side in shape[2:]]) + torch.tensor(
                [0.0137, 0.0291]
            )
            rows.append(
                [draw.randrange(shape[0]), *(ends.T / torch.tensor(scales)).flip(1).flatten()]
            )
        x, boxes = draw.normal(shape, dtype), torch.tensor(rows)
        exact = x.detach().double().requires_grad_()
        expected = torch.stack(
            [by_grid_sample(exact, row, bins, *options) for row in boxes.tolist()]
        )
        grad = draw.normal(expected.shape, dtype)
        torch.testing.assert_close(
            (
                ops.roi_align3d(x, boxes, bins, *options),
                ops.roi_align3d_backward(grad, boxes, shape, *options),
            ),
            (expected, *torch.autograd.grad(expected, exact, grad.double())),
            rtol=torch.finfo(dtype).eps,
            atol=1e-12 if dtype == torch.float64 else 3e-5,
            check_dtype=False,
            msg=lambda text, draw=draw: f"{draw.name}: {text}",
        )


def test_one_slice_has_torchvisions_bits(ops):
    for draw in draws(60):
        shape, scale, bins = draw.map_shape(), draw.scale(), draw.bins()
        x, boxes = draw.normal(shape, torch.float32), draw.boxes(shape, scale, scale)
        boxes[:, 3:] = torch.maximum(boxes[:, 1:3], boxes[:, 3:])
        options = draw.choice([0, 1]), draw.flag()
        cuboids = torch.cat([F.pad(boxes[:, :3], (0, 1)), F.pad(boxes[:, 3:], (0, 1), value=1)], 1)
        pooled = ops.roi_align3d(x[:, :, None], cuboids, (1, *bins), (1, scale, scale), *options)
        expected = torchvision.ops.roi_align(x, boxes, bins, scale, *options)
        assert_same_bits(pooled[:, :, 0], expected, draw)
