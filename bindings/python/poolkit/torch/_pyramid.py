"""What MultiScaleRoIAlign adds to multilevel_roi_align: the maps' scales and the boxes' levels."""

import math
from collections.abc import Mapping, Sequence

import torch.fx
from torch import Tensor

from poolkit._arguments import Ints
from poolkit.torch import _forms, _functional
from poolkit.torch._errors import BadValue

# torchvision's detectors pad a batch's height and width to a multiple of this.
_PADDED_TO = 32


def _nearest_power_of_two(cells: int, pixels: int) -> float:
    """2 ** round(log2(cells / pixels)), by comparisons, which symbolic sizes allow."""
    if cells <= 0 or pixels <= 0:
        raise BadValue(f"a map has {cells} cells for {pixels} pixels, but both must be positive")
    above, below, power = cells * cells, pixels * pixels, 1.0
    while 2 * above < below:
        above, power = above * 4, power / 2
    while above > 2 * below:
        below, power = below * 4, power * 2
    return power


def _infer_scales(features: list[Tensor], image_shapes: Sequence[Sequence[int]]) -> list[float]:
    if len(image_shapes) == 0:
        raise BadValue("image_shapes is empty, but must have one (height, width) an image")

    def scales_along(axis: int, pixels: int) -> list[float]:
        return [_nearest_power_of_two(feature.shape[axis], pixels) for feature in features]

    height, width = (max([shape[axis] for shape in image_shapes]) for axis in (0, 1))
    axis, pixels, scales = -2, height, scales_along(-2, height)
    # Padding and rounding mislead least along the longer side.
    if scales != scales_along(-1, width) and width > height:
        axis, pixels, scales = -1, width, scales_along(-1, width)
    # Even that side of a tiny image is largely padding. The scale then comes out doubled, and the
    # finest map is too small for it.
    cells, padded = features[0].shape[axis], (pixels + _PADDED_TO - 1) // _PADDED_TO * _PADDED_TO
    stride = round(1 / scales[0])
    if (cells + 1) * stride <= pixels and stride * 2 * cells == padded:
        return scales_along(axis, padded)
    return scales


def _levels(rows: Tensor, scales: Sequence[float], canonical: tuple[int, int]) -> Tensor:
    """The FPN rule with torchvision's rounding, so that no box changes level."""
    canonical_side, canonical_level = canonical
    _, x1, y1, x2, y2 = rows.detach().unbind(1)
    side = ((x2 - x1) * (y2 - y1)).clamp(min=0).sqrt()
    level = (canonical_level + (side / canonical_side).log2() + 1e-6).floor()
    finest, coarsest = (int(-math.log2(scale)) for scale in (scales[0], scales[-1]))
    last = max(min(coarsest - finest, len(scales) - 1), 0)
    # A NaN box gets a level too, so that the error is about the box.
    return (level - finest).clamp(0, last).nan_to_num().long()


@torch.fx.wrap
def multi_scale_roi_align(
    x: Mapping[str, Tensor],
    boxes: _forms.Boxes,
    image_shapes: Sequence[Sequence[int]],
    names: Sequence[str],
    output_size: Ints,
    scales: Sequence[float] | None,
    sampling_ratio: int,
    canonical: tuple[int, int],
) -> Tensor:
    features = [feature for name, feature in x.items() if name in names]
    if len(features) == 0:
        raise BadValue(f"x has the keys {list(x)}, but must have one of {names}")
    scales = scales or _infer_scales(features, image_shapes)
    rows = _forms.rows(boxes, features[0])
    if rows.dim() != 2 or rows.shape[1] != 5:
        raise BadValue(f"boxes has shape {list(rows.shape)}, but must be [K, 5]")
    if min(scales) <= 0:
        raise BadValue(f"spatial_scales is {scales}, but must be positive")
    dtype = features[0].dtype
    if any(feature.dtype != dtype for feature in features):  # As autocast may leave them.
        features = [feature.float() for feature in features]
    levels = _levels(rows, scales, canonical)
    return _functional.multilevel_roi_align(
        features, rows, output_size, scales, sampling_ratio, levels=levels
    ).to(dtype)
