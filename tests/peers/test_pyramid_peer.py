from dataclasses import dataclass

import torch
import torchvision
from peer_problems import assert_same_bits, assert_same_sums, draws, wide

IMAGE = (384, 512)


@dataclass
class Pyramid:
    maps: list
    scales: list
    boxes: torch.Tensor
    bins: tuple
    ratio: int
    rule: dict

    def torchvision(self, maps):
        names = [str(level) for level in range(len(maps))]
        module = torchvision.ops.MultiScaleRoIAlign(
            names,
            self.bins,
            self.ratio,
            canonical_scale=self.rule["canonical_size"],
            canonical_level=self.rule["canonical_level"],
        )
        images = range(len(maps[0]))
        boxes = [self.boxes[self.boxes[:, 0] == image, 1:].to(maps[0].dtype) for image in images]
        return module(dict(zip(names, maps, strict=True)), boxes, [IMAGE] * len(images))


def pyramid(draw, dtype):
    first = draw.randint(2, 4)
    strides = [2**level for level in range(first, first + draw.randint(1, 4))]
    batch, channels = draw.randint(1, 2), draw.choice([1, 3, 9, 17])
    maps = [draw.normal((batch, channels, IMAGE[0] // s, IMAGE[1] // s), dtype) for s in strides]
    size = draw.choice([224, 224, 56, 100])
    rows = []
    for image in sorted(draw.randrange(batch) for _ in range(draw.randint(1, 30))):
        # Exactly on a threshold between two levels, just to one side of it, or anywhere.
        side = size * 2.0 ** draw.randint(-3, 2) * draw.choice([1, 0.999, 1.001, draw.random()])
        stretch = draw.choice([0.5, 1, 2])
        x, y = draw.randint(-20, IMAGE[1]), draw.randint(-20, IMAGE[0])
        rows.append([image, x, y, x + side * stretch, y + side / stretch])
    rule = {"canonical_size": size, "canonical_level": draw.choice([4, 4, 3, 5])}
    scales = [1 / stride for stride in strides]
    return Pyramid(maps, scales, torch.tensor(rows), draw.bins(), draw.choice([0, 2]), rule)


def test_fpn_rule_and_result_are_those_of_multi_scale_roi_align(ops, dtype):
    for draw in draws(40):
        p = pyramid(draw, dtype)
        actual = ops.multilevel_roi_align(p.maps, p.boxes, p.bins, p.scales, p.ratio, **p.rule)
        assert_same_bits(actual, p.torchvision([wide(x) for x in p.maps]).to(dtype), draw)


def test_given_levels_are_one_roi_align_a_box(ops, dtype):
    for draw in draws(15):
        p, aligned = pyramid(draw, dtype), draw.flag()
        boxes = p.boxes[torch.randperm(len(p.boxes), generator=draw.generator)]
        levels = [draw.randrange(len(p.maps)) for _ in boxes]
        maps = [wide(x) for x in p.maps]
        expected = [
            torchvision.ops.roi_align(maps[level], box, p.bins, p.scales[level], p.ratio, aligned)
            for level, box in zip(levels, boxes.to(maps[0].dtype).split(1), strict=True)
        ]
        actual = ops.multilevel_roi_align(
            p.maps, boxes, p.bins, p.scales, p.ratio, aligned, levels=levels
        )
        assert_same_bits(actual, torch.cat(expected).to(dtype), draw)


def test_gradients_are_those_of_multi_scale_roi_align(ops, dtype):
    for draw in draws(15):
        p = pyramid(draw, dtype)
        maps = [wide(x).requires_grad_() for x in p.maps]
        pooled = p.torchvision(maps)
        grad = draw.normal(pooled.shape, dtype)
        expected = torch.autograd.grad(pooled, maps, wide(grad), retain_graph=True)
        magnitudes = torch.autograd.grad(pooled, maps, wide(grad).abs())
        shapes, out = [x.shape for x in p.maps], [torch.empty_like(x) for x in p.maps]
        actual = ops.multilevel_roi_align_backward(
            grad, p.boxes, shapes, p.scales, p.ratio, **p.rule, out=out
        )
        for level in zip(actual, expected, magnitudes, strict=True):
            assert_same_sums(*level, draw)
