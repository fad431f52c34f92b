"""The modules of poolkit.torch. None has parameters, so checkpoints load as before."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from poolkit._arguments import Ints, Reals
from poolkit.torch import _functional, _pyramid
from poolkit.torch._dispatcher import is_checkpointing
from poolkit.torch._forms import Boxes

# torchvision's detectors take only instances of its own class.
StockPooler: Any
try:
    StockPooler = importlib.import_module("torchvision.ops").MultiScaleRoIAlign
except Exception:  # It is optional, and one built for another PyTorch raises all sorts.
    StockPooler = type("StockPooler", (nn.Module,), {})


def _max_arguments_of(module: nn.MaxPool1d | nn.MaxPool2d | nn.MaxPool3d) -> tuple[Any, ...]:
    window = module.kernel_size, module.stride, module.padding, module.dilation
    return *window, module.ceil_mode, module.return_indices


class MaxPool1d(nn.MaxPool1d):
    """torch.nn.MaxPool1d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool1d(input, *_max_arguments_of(self))


class MaxPool2d(nn.MaxPool2d):
    """torch.nn.MaxPool2d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool2d(input, *_max_arguments_of(self))


class MaxPool3d(nn.MaxPool3d):
    """torch.nn.MaxPool3d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool3d(input, *_max_arguments_of(self))


def _avg_arguments_of(
    module: nn.AvgPool1d | nn.AvgPool2d | nn.AvgPool3d,
) -> tuple[Any, Any, Any, bool, bool]:
    window = module.kernel_size, module.stride, module.padding
    return *window, module.ceil_mode, module.count_include_pad


class AvgPool1d(nn.AvgPool1d):
    """torch.nn.AvgPool1d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.avg_pool1d(input, *_avg_arguments_of(self))


class AvgPool2d(nn.AvgPool2d):
    """torch.nn.AvgPool2d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.avg_pool2d(input, *_avg_arguments_of(self), self.divisor_override)


class AvgPool3d(nn.AvgPool3d):
    """torch.nn.AvgPool3d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.avg_pool3d(input, *_avg_arguments_of(self), self.divisor_override)


class AdaptiveAvgPool1d(nn.AdaptiveAvgPool1d):
    """torch.nn.AdaptiveAvgPool1d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(nn.AdaptiveAvgPool2d):
    """torch.nn.AdaptiveAvgPool2d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(nn.AdaptiveAvgPool3d):
    """torch.nn.AdaptiveAvgPool3d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool3d(input, self.output_size)


class AdaptiveMaxPool1d(nn.AdaptiveMaxPool1d):
    """torch.nn.AdaptiveMaxPool1d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(nn.AdaptiveMaxPool2d):
    """torch.nn.AdaptiveMaxPool2d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(nn.AdaptiveMaxPool3d):
    """torch.nn.AdaptiveMaxPool3d on poolkit's kernels."""

    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class MaxUnpool1d(nn.MaxUnpool1d):
    """torch.nn.MaxUnpool1d on poolkit's kernels."""

    def forward(self, input: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool1d(input, indices, *window, output_size)


class MaxUnpool2d(nn.MaxUnpool2d):
    """torch.nn.MaxUnpool2d on poolkit's kernels."""

    def forward(self, input: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool2d(input, indices, *window, output_size)


class MaxUnpool3d(nn.MaxUnpool3d):
    """torch.nn.MaxUnpool3d on poolkit's kernels."""

    def forward(self, input: Tensor, indices: Tensor, output_size: Ints | None = None) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool3d(input, indices, *window, output_size)


def _pair(output_size: Ints) -> Any:
    """Detection models read output_size[0] of their pooling module."""
    return (output_size, output_size) if isinstance(output_size, int) else output_size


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


class RoIAlignRotated(_ShowsOptions):
    """detectron2's ROIAlignRotated, or with `radians` mmcv's. See roi_align_rotated."""

    def __init__(
        self,
        output_size: Ints,
        spatial_scale: float = 1.0,
        sampling_ratio: int = -1,
        aligned: bool = True,
        clockwise: bool = False,
        *,
        radians: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = _pair(output_size)
        self.spatial_scale = spatial_scale
        self.sampling_ratio = sampling_ratio
        self.aligned = aligned
        self.clockwise = clockwise
        self.radians = radians

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        options = self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned
        return _functional.roi_align_rotated(
            input, rois, *options, radians=self.radians, clockwise=self.clockwise
        )


class RoIAlign3d(_ShowsOptions):
    """RoIAlign of volumes. See roi_align3d."""

    def __init__(
        self,
        output_size: Ints,
        spatial_scale: Reals = 1.0,
        sampling_ratio: int = -1,
        aligned: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale
        self.sampling_ratio = sampling_ratio
        self.aligned = aligned

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        return _functional.roi_align3d(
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


class MultiScaleRoIAlign(_ShowsOptions, StockPooler):  # type: ignore[misc]
    """torchvision.ops.MultiScaleRoIAlign, in one call for the whole pyramid.

    Args:
        featmap_names: The keys of the maps to pool from. The maps go from fine to coarse.
        output_size: Bins per box: one number, or (height, width).
        sampling_ratio: Samples per bin and axis. Zero or less means ceil(bin size).
        canonical_scale: A box with this sqrt(area) goes to `canonical_level`, whose map has the
            scale 2 ** -canonical_level.
        spatial_scales: One a map. By default each is the power of two nearest to the map's size
            over the images', found on every call, where torchvision keeps the first call's.
    """

    # A module of torchvision's that accelerate() has taken over lacks the first, and may have
    # settled on the second.
    spatial_scales: Sequence[float] | None = None
    scales: Sequence[float] | None = None
    __repr__ = nn.Module.__repr__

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
        nn.Module.__init__(self)
        self.featmap_names = featmap_names
        self.output_size = _pair(output_size)
        self.sampling_ratio = sampling_ratio
        self.canonical_scale = canonical_scale
        self.canonical_level = canonical_level
        self.spatial_scales = spatial_scales

    def forward(
        self, x: Mapping[str, Tensor], boxes: Boxes, image_shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        """Pools `boxes`, in the coordinates of images whose (height, width) are `image_shapes`."""
        # A checkpoint's second run may come after accelerate() has given the module back.
        if hasattr(self, "map_levels") and not torch.compiler.is_compiling() and is_checkpointing():
            return cast(Tensor, StockPooler.forward(self, x, boxes, image_shapes))
        pooled: Tensor = _pyramid.multi_scale_roi_align(
            x,
            boxes,
            image_shapes,
            self.featmap_names,
            self.output_size,
            self.spatial_scales or self.scales,
            self.sampling_ratio,
            (self.canonical_scale, self.canonical_level),
        )
        return pooled

    def __prepare_scriptable__(self) -> nn.Module:
        """torch.jit.script compiles torchvision's module in place of this one, if it can."""
        if self.spatial_scales or StockPooler.__module__ == __name__:
            return self
        rule = {"canonical_scale": self.canonical_scale, "canonical_level": self.canonical_level}
        stock: nn.Module = StockPooler(
            list(self.featmap_names), self.output_size, self.sampling_ratio, **rule
        )
        return stock
