"""Records what detectron2 or mmcv gives on seeded problems. It runs in that library's environment.

    python tests/peers/record_rotated.py LIBRARY FOLDER [--small]

`make test-oracles` records many problems afresh. Those in recorded/ were made with --small.
"""

import argparse
import math
from pathlib import Path

import torch
from peer_problems import draws


def scale_of(draw):
    """Both libraries round it to float32, even for float64 features."""
    return torch.tensor(draw.scale()).item()


def detectron2(draw, boxes):
    """Gives the pool, of a list of maps, and its arguments as poolkit names them."""
    from detectron2.layers import ROIAlignRotated

    options = {
        "output_size": draw.bins(),
        "spatial_scale": scale_of(draw),
        "sampling_ratio": draw.choice([0, 0, 1, 2, 3]),
    }
    boxes[:, 1:5] /= options["spatial_scale"]
    boxes[:, 3:5].abs_()
    return lambda maps: ROIAlignRotated(**options)(maps[0], boxes), options


def detectron2_pyramid(draw, boxes):
    from detectron2.modeling.poolers import ROIPooler
    from detectron2.structures import RotatedBoxes

    size, scales, ratio, side = draw.randint(1, 5), [1 / 4, 1 / 8, 1 / 16], draw.randint(0, 2), 12
    boxes[:, 1:5] *= 4
    boxes[:, 3:5].abs_()

    def pool(maps):
        images = [RotatedBoxes(boxes[boxes[:, 0] == n, 1:]) for n in range(len(maps[0]))]
        return ROIPooler(size, scales, ratio, "ROIAlignRotated", side, 3)(maps, images)

    options = {"output_size": size, "spatial_scales": scales, "sampling_ratio": ratio}
    return pool, options | {"canonical_size": side, "canonical_level": 3}


def mmcv(draw, boxes):
    from mmcv.ops import RoIAlignRotated

    options = {"output_size": draw.bins(), "spatial_scale": scale_of(draw)}
    optional = {"sampling_ratio": draw.randint(0, 3), "aligned": False, "clockwise": True}
    options |= {name: value for name, value in optional.items() if draw.flag()}
    if boxes.dtype == torch.float64:  # It would round a bin's size to float32 to count samples.
        options["sampling_ratio"] = draw.randint(1, 3)
    boxes[:, 1:5] /= options["spatial_scale"]
    boxes[:, 5] *= math.pi / 180
    if "aligned" not in options:
        boxes[:, 3:5].abs_()
    pool = RoIAlignRotated(**options)  # It ignores the strides of its input.
    return lambda maps: pool(maps[0].contiguous(), boxes), options | {"radians": True}


def rotated_boxes(draw, shape):
    """In cells and degrees, image by image. Some sizes are negative."""
    images, low, high = draw.boxes(shape, 1, 1).split([1, 2, 2], 1)
    angles = [draw.choice([draw.uniform(-400, 400), 45 * draw.randint(-4, 4)]) for _ in images]
    rows = torch.cat([images, (low + high) / 2, high - low, torch.tensor(angles)[:, None]], 1)
    return rows[images[:, 0].argsort(stable=True)]


def record(kind, draw, small):
    is_pyramid = kind is detectron2_pyramid
    # ROIPooler holds its boxes in float32, and so needs features of that type.
    dtype = torch.float32 if is_pyramid else draw.choice([torch.float32] * 3 + [torch.float64])
    shape = (2, 1, 7, 9) if small else draw.map_shape()
    boxes = rotated_boxes(draw, shape)[:: 4 if small else 1].to(dtype, copy=True)
    shapes = [(*shape[:2], *(-(-side >> i) for side in shape[2:])) for i in range(3)]
    maps = [draw.normal(one, dtype).requires_grad_() for one in shapes[: 3 if is_pyramid else 1]]
    pool, options = kind(draw, boxes)
    result = pool(maps)
    grad = draw.normal(result.shape, dtype)
    return {
        "maps": [x.detach() for x in maps],
        "boxes": boxes,
        "options": options,
        "result": result.detach(),
        "grad": grad,
        "gradients": torch.autograd.grad(result, maps, grad, retain_graph=True),
        "magnitudes": torch.autograd.grad(result, maps, grad.abs()),
    }


if __name__ == "__main__":
    kinds = {"detectron2": [detectron2, detectron2, detectron2_pyramid], "mmcv": [mmcv]}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", choices=kinds)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--small", action="store_true", help="a few problems, to keep in git")
    flags = parser.parse_args()
    problems = [
        record(draw.choice(kinds[flags.library]), draw, flags.small)
        for draw in draws(10 if flags.small else 400)
    ]
    flags.folder.mkdir(parents=True, exist_ok=True)
    torch.save(problems, flags.folder / f"{flags.library}.pt")
