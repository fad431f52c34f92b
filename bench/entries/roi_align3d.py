"""ROIAlign of volumes, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

import poolkit
from bench.case import Runs
from bench.entries import roi_align
from bench.entries.regions import RegionCase, Regions
from bench.storage import Array


@dataclass(frozen=True)
class Volumes(Regions):
    operator = "roi_align3d"

    @cached_property
    def upright_rows(self) -> Array:
        """The [K, 7] boxes, drawn as the workloads file describes."""
        rng, count, volume = np.random.default_rng(0), self.boxes, np.array(self.image_size[::-1])
        least, most = np.log(self.box_size)
        sides = np.minimum(np.exp(rng.uniform(least, most, (count, 3))), volume)
        low = rng.random((count, 3)) * (volume - sides)
        batch = rng.integers(self.x[0], size=count)
        return np.column_stack([batch, low, low + sides]).astype(np.float32)

    def gradients_of_one_channel(self, grad: Array) -> list[Array]:
        options = (self.x[0], 1, *self.x[2:]), self.spatial_scale, *self.sampling
        return [poolkit.roi_align3d_backward(grad, self.rows, *options)]

    def grid(self, rows: Array) -> Array:
        """Every sample of some boxes as grid_sample takes them, box after box along the depth."""
        corners = rows[:, 1:].reshape(-1, 2, 3) * self.spatial_scale - (0.5 if self.aligned else 0)
        low, sides = corners[:, 0], corners[:, 1] - corners[:, 0]
        counts = [bins * self.sampling_ratio for bins in self.output_size]
        steps = np.meshgrid(*[(np.arange(n) + 0.5) / n for n in counts], indexing="ij")
        cells = low[:, None] + sides[:, None] * np.stack(steps[::-1], -1).reshape(-1, 3)
        unit = (2 * cells + 1) / self.x[:1:-1] - 1
        return unit.reshape(1, -1, *counts[1:], 3).astype(np.float32)


class _Volume(RegionCase):
    """The peer is grid_sample and avg_pool3d, one call an image. Its grids are made ahead."""

    w: Volumes
    workload_type = Volumes
    sections = ("roi_align3d",)
    in_torchvision = False

    def tolerance(self, library: str) -> tuple[float, float]:
        # grid_sample rounds the positions of samples differently.
        return (0, 1e-3) if library == "pytorch" else super().tolerance(library)

    def pytorch(self, torch: Any) -> Runs:
        w, functional = self.w, torch.nn.functional
        some_are_raised = not w.aligned and w.box_size[0] * w.spatial_scale < 1
        if w.sampling_ratio <= 0 or some_are_raised or self.storage.type != "float32":
            return {}
        x = self.x.requires_grad_(self.is_gradient)
        images = {int(n): np.flatnonzero(w.rows[:, 0] == n) for n in np.unique(w.rows[:, 0])}
        grids = {n: x.new_tensor(w.grid(w.rows[own])) for n, own in images.items()}
        order = torch.as_tensor(np.concatenate([*images.values()]).argsort(), device=x.device)

        def pool(volume: Array, grid: Array) -> Array:
            samples = functional.grid_sample(volume, grid, "bilinear", "border", False)
            bins = functional.avg_pool3d(samples, w.sampling_ratio)[0]
            return bins.unflatten(1, (-1, w.output_size[0])).transpose(0, 1)

        def forward() -> Array:
            volumes = x.split(1)
            return torch.cat([pool(volumes[n], grid) for n, grid in grids.items()])[order]

        return self.through(torch, forward)

    def through(self, torch: Any, forward: Callable[[], Array]) -> Runs:
        return {"direct": lambda: [forward()]}


class Forward(_Volume, roi_align.Pooling):
    title = "3D ROIAlign"


class Backward(_Volume, roi_align.Backward):
    title = "3D ROIAlign backward"

    def through(self, torch: Any, forward: Callable[[], Array]) -> Runs:
        backward = partial(torch.autograd.grad, forward(), self.x, self.grad, retain_graph=True)
        return {"direct": backward}
