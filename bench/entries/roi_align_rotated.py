"""ROIAlign of rotated boxes on one map and on a pyramid, and their gradients.

detectron2 and mmcv need a PyTorch of their own. torchvision's kernel on the same boxes, upright,
stands in for them: the three run the same loop.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench.case import Node
from bench.entries import roi_align
from bench.entries.regions import RegionCase, Regions
from bench.storage import Array


@dataclass(frozen=True)
class RotatedRegions(Regions):
    operator = "roi_align_rotated"

    aligned: bool = True

    @cached_property
    def rows(self) -> Array:
        """The [K, 6] boxes: the upright ones, turned about their centres."""
        batch, low, high = np.hsplit(self.upright_rows, [1, 3])
        degrees = np.random.default_rng(1).uniform(-90, 90, self.boxes)
        return np.column_stack([batch, (low + high) / 2, high - low, degrees]).astype(np.float32)


class _Rotated(RegionCase):
    workload_type = RotatedRegions
    serial_peers = ("pytorch", "openvino")

    def comparable(self, library: str) -> Any:
        return slice(0) if library == "pytorch" else ...


class Forward(_Rotated, roi_align.Pooling):
    title, sections = "Rotated ROIAlign", ("roi_align_rotated",)

    def openvino(self) -> Node | None:
        # It has no unaligned form, and its one kernel takes about half a microsecond a sample.
        if not self.w.aligned or math.prod(self.w.output_shape) > 1 << 20:
            return None
        node = self.node("roi_align_rotated", "pooled_h", "pooled_w", clockwise_mode=False)
        node.other_inputs["boxes"][:, -1] *= math.pi / 180
        return node


class Backward(_Rotated, roi_align.Backward):
    title, sections = "Rotated ROIAlign backward", ("roi_align_rotated",)


class Pyramid(_Rotated, roi_align.Pyramid):
    title, sections = "Rotated pyramid", ("multilevel_roi_align_rotated",)
    in_chart = False


class PyramidBackward(_Rotated, roi_align.PyramidBackward):
    title, sections = "Rotated pyramid backward", ("multilevel_roi_align_rotated",)
