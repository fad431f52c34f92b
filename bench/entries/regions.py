"""What the operators on boxes share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

import poolkit
from bench.case import Case, Run, Runs, Workload
from bench.storage import Array, Shape


@dataclass(frozen=True)
class Regions(Workload):
    """Boxes on a feature map, or on a pyramid whose first level has the shape `x`."""

    #: The ROIAlign that takes its `rows`.
    operator: ClassVar[str] = "roi_align"

    boxes: int
    box_size: tuple[float, float]
    output_size: Shape
    spatial_scale: float
    sampling_ratio: int = 0
    aligned: bool = False
    levels: int = 1
    #: If set, the boxes of an image are proposals for so many objects.
    objects: int = 0

    @property
    def output_shape(self) -> Shape:
        return (self.boxes, self.x[1], *self.output_size)

    def batched(self, factor: int) -> "Regions":
        return replace(self, x=super().batched(factor).x, boxes=self.boxes * factor)

    @property
    def image_size(self) -> Shape:
        """In the boxes' coordinates."""
        return tuple(round(cells / self.spatial_scale) for cells in self.x[2:])

    @property
    def shapes(self) -> list[Shape]:
        """Of each level, finest first."""
        return [(*self.x[:2], self.x[2] >> i, self.x[3] >> i) for i in range(self.levels)]

    @property
    def scales(self) -> list[float]:
        """Of each level, finest first."""
        return [self.spatial_scale / 2**level for level in range(self.levels)]

    @property
    def sampling(self) -> tuple[int, bool]:
        """ROIAlign's last two arguments."""
        return self.sampling_ratio, self.aligned

    @cached_property
    def rows(self) -> Array:
        return self.upright_rows

    @cached_property
    def upright_rows(self) -> Array:
        """The [K, 5] boxes, drawn as the workloads file describes."""
        rng, count = np.random.default_rng(0), self.boxes
        image = np.array(self.image_size[::-1])
        side = np.exp(rng.uniform(np.log(self.box_size[0]), np.log(self.box_size[1]), count))
        stretch = np.sqrt(2 ** rng.uniform(-1, 1, count))
        half = np.column_stack([side * stretch, side / stretch]) / 2
        centre = rng.random((count, 2)) * image
        batch = rng.integers(self.x[0], size=count)
        if self.objects:
            # The first boxes are the objects. A proposal is off by about a tenth of their size.
            target = batch * self.objects + rng.integers(self.objects, size=count)
            centre, half = centre[target % count], half[target % count]
            centre = np.clip(centre + half * rng.normal(0, 0.2, (count, 2)), 0, image)
            half = half * np.exp(rng.normal(0, 0.1, (count, 2)))
        corners = [np.maximum(centre - half, 0), np.minimum(centre + half, image)]
        return np.column_stack([batch, *corners]).astype(np.float32)

    @cached_property
    def touched_cells(self) -> int:
        """How many cells of one channel any sample touches: those that get a gradient."""
        ones = np.ones((self.boxes, 1, *self.output_size), np.float32)
        return sum(int(np.count_nonzero(one)) for one in self.gradients_of_one_channel(ones))

    def gradients_of_one_channel(self, grad: Array) -> list[Array]:
        backward = getattr(poolkit, f"multilevel_{self.operator}_backward")
        shapes = [(batch, 1, *size) for batch, _, *size in self.shapes]
        return list(backward(grad, self.rows, shapes, self.scales, *self.sampling))


class RegionCase(Case[Regions]):
    workload_type = Regions
    pools_to_planar = in_torchvision = True
    serial_peers: Sequence[str] = ("pytorch",)

    def draw(self) -> None:
        self.boxes = self.storage.boxes(self.w.rows)
        # As torchvision takes them.
        self.upright = self.storage.boxes(self.w.upright_rows)
        self.bins = self.w.spatial_scale, *self.w.output_size

    def bytes_to_read(self) -> int:
        if self.is_gradient:
            return int(self.grad.nbytes)
        return int(self.w.touched_cells * self.w.x[1] * self.x.itemsize)

    def from_planar(self, torch: Any, run: Run) -> Runs:
        """Give torchvision's gradients, which are always planar, the layout of the maps."""
        if self.storage.layout == "planar":
            return {"direct": run}
        layout = torch.channels_last
        return {"via planar": lambda: [one.contiguous(memory_format=layout) for one in run()]}
