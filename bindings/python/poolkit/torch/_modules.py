"""The modules of poolkit.torch. None has parameters, so checkpoints load as before."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from poolkit._arguments import Ints
from poolkit.torch import _functional
from poolkit.torch._functional import Boxes


def _arguments_of(module: nn.MaxPool1d | nn.MaxPool2d | nn.MaxPool3d) -> tuple[Any, ...]:
    window = module.kernel_size, module.stride, module.padding, module.dilation
    return *window, module.ceil_mode, module.return_indices


class MaxPool1d(nn.MaxPool1d):
    """torch.nn.MaxPool1d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool1d(input, *_arguments_of(self))


class MaxPool2d(nn.MaxPool2d):
    """torch.nn.MaxPool2d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool2d(input, *_arguments_of(self))


class MaxPool3d(nn.MaxPool3d):
    """torch.nn.MaxPool3d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool3d(input, *_arguments_of(self))


class _ShowsOptions(nn.Module):
    def extra_repr(self) -> str:
        options = (item for item in vars(self).items() if item[0][0] != "_")
        return ", ".join(f"{name}={value}" for name, value in options if name != "training")


class RoIAlign(_ShowsOptions):
    """torchvision.ops.RoIAlign. See roi_align."""

    def __init__(
        self, output_size: Ints, spatial_scale: float, sampling_ratio: int, aligned: bool = False
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale
        self.sampling_ratio = sampling_ratio
        self.aligned = aligned

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        return _functional.roi_align(
            input, rois, self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned
        )


class RoIPool(_ShowsOptions):
    """torchvision.ops.RoIPool. See roi_pool."""

    def __init__(self, output_size: Ints, spatial_scale: float) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        return _functional.roi_pool(input, rois, self.output_size, self.spatial_scale)


def _nearest_power_of_two(numerator: int, denominator: int) -> float:
    """2 ** round(log2(numerator / denominator)), by comparisons, which symbolic sizes allow."""
    if numerator <= 0 or denominator <= 0:
        raise ValueError(
            f"a map is {numerator} cells high and the images {denominator}, but both must be "
            "positive"
        )
    above, below, power = numerator * numerator, denominator * denominator, 1.0
    while 2 * above < below:
        above, power = above * 4, power / 2
    while above > 2 * below:
        below, power = below * 4, power * 2
    return power


class MultiScaleRoIAlign(_ShowsOptions):
    """torchvision.ops.MultiScaleRoIAlign, in one call for the whole pyramid.

    Args:
        featmap_names: The keys of the maps to pool from. The maps go from fine to coarse.
        output_size: Bins per box: one number, or (height, width).
        sampling_ratio: Samples per bin and axis. Zero or less means ceil(bin size).
        canonical_scale: A box with this sqrt(area) goes to `canonical_level`, whose map has the
            scale 2 ** -canonical_level.
        spatial_scales: One a map. By default each is the power of two nearest to the map's height
            over the tallest image's, found on every call, where torchvision keeps the first call's.
    """

    def __init__(
        self,
        featmap_names: Sequence[str],
        output_size: Ints,
        sampling_ratio: int,
        *,
        canonical_scale: int = 224,
        canonical_level: int = 4,
        spatial_scales: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.featmap_names = featmap_names
        # torchvision's detection models read output_size[0].
        square = isinstance(output_size, int)
        self.output_size: Any = (output_size, output_size) if square else output_size
        self.sampling_ratio = sampling_ratio
        self.canonical_scale = canonical_scale
        self.canonical_level = canonical_level
        self.spatial_scales = spatial_scales

    def forward(
        self, x: Mapping[str, Tensor], boxes: Boxes, image_shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        """Pools `boxes`, in the coordinates of images whose (height, width) are `image_shapes`."""
        features = [feature for name, feature in x.items() if name in self.featmap_names]
        if len(features) == 0:
            raise ValueError(f"x has the keys {list(x)}, but must have one of {self.featmap_names}")
        scales = self.spatial_scales or self._infer_scales(features, image_shapes)
        rows = _functional.as_rows(boxes, features[0])
        dtype = features[0].dtype
        if any(feature.dtype != dtype for feature in features):  # As autocast may leave them.
            features = [feature.float() for feature in features]
        levels = self._levels(rows, scales)
        return _functional.multilevel_roi_align(
            features, rows, self.output_size, scales, self.sampling_ratio, levels=levels
        ).to(dtype)

    @staticmethod
    def _infer_scales(features: list[Tensor], image_shapes: Sequence[Sequence[int]]) -> list[float]:
        if len(image_shapes) == 0:
            raise ValueError("image_shapes is empty, but must have one (height, width) an image")
        tallest = max(shape[0] for shape in image_shapes)
        return [_nearest_power_of_two(feature.shape[-2], tallest) for feature in features]

    def _levels(self, rows: Tensor, scales: Sequence[float]) -> Tensor:
        """The FPN rule with torchvision's rounding, so that no box changes level."""
        _, x1, y1, x2, y2 = rows.detach().unbind(1)
        side = ((x2 - x1) * (y2 - y1)).clamp(min=0).sqrt()
        level = (self.canonical_level + (side / self.canonical_scale).log2() + 1e-6).floor()
        finest, coarsest = (int(-math.log2(scale)) for scale in (scales[0], scales[-1]))
        last = max(min(coarsest - finest, len(scales) - 1), 0)
        # A NaN box gets a level too, so that the error is about the box.
        return (level - finest).clamp(0, last).nan_to_num().long()
