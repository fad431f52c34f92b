"""The entries of a workloads file, and seeded inputs for them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT_FILE = Path(__file__).with_name("workloads.json")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class RegionWorkload:
    """Boxes on a feature map, or on a pyramid whose first level has the shape ``x``."""

    name: str
    x: Shape
    boxes: int
    box_size: tuple[float, float]
    output_size: tuple[int, int]
    spatial_scale: float
    sampling_ratio: int = 0
    aligned: bool = False
    levels: int = 1

    @property
    def image_size(self) -> tuple[int, int]:
        """Height and width in the boxes' coordinates."""
        return round(self.x[2] / self.spatial_scale), round(self.x[3] / self.spatial_scale)

    @property
    def output_shape(self) -> Shape:
        """The shape of the pooled regions."""
        return (self.boxes, self.x[1], *self.output_size)

    @property
    def level_shapes(self) -> list[Shape]:
        """The shape of each map, finest first."""
        batch, channels, height, width = self.x
        return [(batch, channels, height >> level, width >> level) for level in range(self.levels)]

    @property
    def level_scales(self) -> list[float]:
        """The spatial scale of each map, finest first."""
        return [self.spatial_scale / 2**level for level in range(self.levels)]


@dataclass(frozen=True)
class WindowWorkload:
    """Max pooling. Each option has one entry per spatial axis."""

    name: str
    x: Shape
    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    ceil_mode: bool = False

    @property
    def options(self) -> tuple[Shape, Shape, Shape, Shape, bool]:
        """The arguments after the input, in the order that poolkit and PyTorch share."""
        return self.kernel, self.stride, self.padding, self.dilation, self.ceil_mode


@dataclass(frozen=True)
class Workloads:
    """The sections of a workloads file."""

    roi_align: list[RegionWorkload]
    multilevel_roi_align: list[RegionWorkload]
    roi_pool: list[RegionWorkload]
    max_pool: list[WindowWorkload]
    """Of every rank."""


def load(path: Path = DEFAULT_FILE) -> Workloads:
    """Read a workloads file."""
    file = json.loads(path.read_text())

    def entries(*sections: str) -> list[dict[str, Any]]:
        return [
            {key: tuple(value) if isinstance(value, list) else value for key, value in one.items()}
            for section in sections
            for one in file.get(section, [])
        ]

    def regions(section: str) -> list[RegionWorkload]:
        return [RegionWorkload(**entry) for entry in entries(section)]

    windows = [
        WindowWorkload(**{"dilation": (1,) * len(entry["kernel"]), **entry})
        for entry in entries("max_pool1d", "max_pool2d", "max_pool3d")
    ]
    return Workloads(
        regions("roi_align"), regions("multilevel_roi_align"), regions("roi_pool"), windows
    )


def normal(shape: Shape, seed: int = 0) -> NDArray[np.float32]:
    """Make a planar array of standard normal values."""
    # Drawing every value would take longer than timing the kernels. The period is prime, so that
    # it lines up with no row or plane, and far longer than a branch predictor's memory.
    period = 262_139
    values = np.random.default_rng(seed).standard_normal(period, dtype=np.float32)
    return np.resize(values, shape)


def random_boxes(workload: RegionWorkload, seed: int = 0) -> NDArray[np.float32]:
    """Draw ``[K, 5]`` boxes as the workloads file describes."""
    rng = np.random.default_rng(seed)
    count = workload.boxes
    image = np.array(workload.image_size[::-1])
    side = np.exp(rng.uniform(np.log(workload.box_size[0]), np.log(workload.box_size[1]), count))
    stretch = np.sqrt(2 ** rng.uniform(-1, 1, count))
    half = np.column_stack([side * stretch, side / stretch]) / 2
    centre = rng.random((count, 2)) * image
    batch = rng.integers(workload.x[0], size=count)
    corners = [np.maximum(centre - half, 0), np.minimum(centre + half, image)]
    return np.column_stack([batch, *corners]).astype(np.float32)
