"""Pools regions of a photograph, then times four operators at the sizes of real networks.

python examples/demo.py [photograph] --out demo.png
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib import cbook, patches
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import NDArray
from PIL import Image, ImageOps

import poolkit
from poolkit.testing import compare

Floats: TypeAlias = NDArray[np.float32]

# x1, y1, x2, y2, as shares of the photograph's sides. They suit the default one.
REGIONS = {
    "#ffb000": (0.30, 0.17, 0.72, 0.56),
    "#00c2d1": (0.01, 0.08, 0.28, 0.38),
    "#ff5c8a": (0.66, 0.79, 0.92, 0.92),
}
# cx, cy, w, h as such shares, and degrees counter-clockwise: a name tag, and the flag's stripes.
TILTED_REGIONS = {
    "#7ddf64": (0.24, 0.835, 0.2, 0.06, -5),
    "#c792ff": (0.19, 0.49, 0.3, 0.09, 48),
}
LONGEST_SIDE = 1200


def load_photograph(path: Path) -> Floats:
    """[H, W, 3], from 0 to 1."""
    with Image.open(path) as file:
        photograph = ImageOps.exif_transpose(file)
    if photograph.mode.startswith("I;16"):  # convert() would clip its values, not scale them.
        photograph = Image.fromarray((np.asarray(photograph) >> 8).astype(np.uint8))
    photograph = photograph.convert("RGB")
    photograph.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.asarray(photograph, np.float32) / np.float32(255)


def outline(
    axes: Axes, colour: str, cx: float, cy: float, w: float, h: float, angle: float = 0
) -> None:
    # Matplotlib turns from x towards y, which in a picture is clockwise.
    turn: dict[str, Any] = {"angle": -angle, "rotation_point": "center"}
    corner = cx - w / 2, cy - h / 2
    axes.add_patch(patches.Rectangle(corner, w, h, ec=colour, fill=False, lw=3, **turn))


def show_crop(axes: Axes, crop: Floats, colour: str) -> None:
    axes.imshow(crop.transpose(1, 2, 0).clip(0, 1), interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(color=colour, linewidth=3)


def draw_regions(photograph: Floats) -> Figure:
    height, width, _ = photograph.shape
    x = photograph.transpose(2, 0, 1)[None]  # A channels-last view: nothing is copied.
    corners = np.array(list(REGIONS.values())) * [width, height, width, height]
    boxes = np.insert(corners, 0, 0, axis=1)  # Each row opens with its image's index.
    crops = {
        "roi_align, 56x56": poolkit.roi_align(x, boxes, 56, aligned=True),
        "roi_align, 14x14\nthe mean of each bin": poolkit.roi_align(x, boxes, 14, aligned=True),
        "roi_pool, 14x14\nthe maximum of each bin": poolkit.roi_pool(x, boxes, 14),
    }
    tilted = np.array(list(TILTED_REGIONS.values())) * [width, height, width, height, 1]
    upright = poolkit.roi_align_rotated(x, [tilted], (48, 128))  # Or one array of boxes an image.

    figure = Figure(figsize=(12, 7.6), layout=ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.06))
    parts = figure.add_gridspec(2, 2, height_ratios=[4, 1])
    whole = figure.add_subfigure(parts[:, 0]).subplots()
    whole.imshow(photograph, extent=(0, width, height, 0))
    whole.set_title("Boxes of any size and angle...")
    whole.set_axis_off()

    above = figure.add_subfigure(parts[0, 1])
    above.suptitle("...pooled to grids of one size")
    grid = above.subplots(len(REGIONS), len(crops))
    for row, (colour, (x1, y1, x2, y2)) in enumerate(zip(REGIONS, corners, strict=True)):
        outline(whole, colour, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
        for axes, (title, pooled) in zip(grid[row], crops.items(), strict=True):
            show_crop(axes, pooled[row], colour)
            axes.set_title(title if row == 0 else "", fontsize=10)

    below = figure.add_subfigure(parts[1, 1])
    below.suptitle("roi_align_rotated, 48x128: tilted boxes made upright", fontsize=10)
    strip = below.subplots(1, len(TILTED_REGIONS))
    for axes, colour, box, crop in zip(strip, TILTED_REGIONS, tilted, upright, strict=True):
        outline(whole, colour, *box)
        show_crop(axes, crop, colour)
    return figure


class Layer(NamedTuple):
    network: str
    operator: str
    arguments: tuple[Any, ...]


def network_layers() -> list[Layer]:
    random = np.random.default_rng(0)

    def features(*shape: int) -> Floats:
        return random.standard_normal(shape, np.float32)

    def boxes(count: int, width: int, height: int, least: int, most: int) -> Floats:
        sizes = random.uniform(least, most, (count, 2))
        starts = random.random((count, 2)) * ([width, height] - sizes)
        return np.hstack([np.zeros((count, 1)), starts, starts + sizes]).astype(np.float32)

    align = (features(1, 256, 100, 152), boxes(512, 1216, 800, 64, 224), 7, 1 / 8, 2)
    pool = (features(1, 512, 38, 63), boxes(300, 1000, 600, 32, 500), 7, 1 / 16)
    gradient = (features(1, 64, 16, 56, 56), features(1, 64, 8, 28, 28), 3, 2, 1)
    return [
        Layer("Mask R-CNN", "roi_align", align),
        Layer("Faster R-CNN", "roi_pool", pool),
        Layer("ResNet-50", "max_pool2d", (features(8, 64, 112, 112), 3, 2, 1)),
        Layer("3-D ResNet", "max_pool3d_grad", gradient),
    ]


def timed(operator: Callable[..., Floats], layer: Layer, repeats: int) -> tuple[Floats, float]:
    """The result, and the least time in seconds to compute it again into the same memory."""
    result, times = operator(*layer.arguments), []
    for _ in range(repeats):
        start = time.perf_counter()
        operator(*layer.arguments, out=result)
        times.append(time.perf_counter() - start)
    return result, min(times)


def measure(layer: Layer) -> tuple[list[str], bool]:
    """A row of the table, and whether the tuned kernel agrees with the reference."""
    operator = getattr(poolkit, layer.operator)
    result, seconds = timed(operator, layer, repeats=10)
    golden, reference_seconds = timed(getattr(poolkit.reference, layer.operator), layer, repeats=1)
    comparison = compare(result, golden)
    verdict = f"{'pass' if comparison else 'FAIL'}, MARE {comparison.mare:.1e}"
    row = [
        layer.operator,
        layer.network,
        "x".join(map(str, layer.arguments[0].shape)),
        poolkit.explain(operator, *layer.arguments).kernel_name,
        f"{seconds * 1e3:.2f} ms",
        f"{reference_seconds / seconds:.1f}x",
        "identical" if result.tobytes() == golden.tobytes() else verdict,
    ]
    return row, comparison.passed


def print_table(rows: list[list[str]]) -> None:
    rows = [["operator", "network", "input shape", "kernel", "time", "speed-up", "verdict"], *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, "<<<<>><", widths, strict=True)
        print("  ".join(f"{text:{side}{width}}" for text, side, width in cells).rstrip())


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    parser.add_argument("image", nargs="?", type=Path, default=default, help="a photograph")
    parser.add_argument("--out", type=Path, default=Path("demo.png"), help="the picture to write")
    flags = parser.parse_args()

    try:
        photograph = load_photograph(flags.image)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        return (
            f"{flags.image}: cannot be read as an image: {getattr(error, 'strerror', 0) or error}"
        )
    if flags.out.exists() and flags.out.samefile(flags.image):
        return f"{flags.out}: is the photograph itself, so it is not replaced; give another --out"
    figure = draw_regions(photograph)
    try:
        flags.out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(flags.out)
    except (OSError, ValueError) as error:
        return f"{flags.out}: cannot be written: {getattr(error, 'strerror', 0) or error}"
    print(f"The boxes and their pooled crops are in {flags.out}\n")

    threads = poolkit.get_num_threads()
    print(f"float32 on {threads} thread(s), against the scalar reference on one:\n", flush=True)
    rows, verdicts = zip(*map(measure, network_layers()), strict=True)
    print_table(list(rows))
    return 0 if all(verdicts) else "A kernel disagrees with the reference."


if __name__ == "__main__":
    sys.exit(main())
