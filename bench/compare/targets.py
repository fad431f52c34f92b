"""The project's speed targets, and how a run stands against each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from bench.compare.names import OPERATORS, TYPES
from bench.compare.results import Results, Row

_RIVALS = {
    "PyTorch or ONNX Runtime": ("pytorch", "onnxruntime"),
    "OpenVINO or oneDNN": ("openvino", "onednn"),
}

# For each group of rivals: the least geometric mean, and the least speed-up of any row.
_SPEED_UPS: dict[str, list[tuple[float | None, float | None]]] = {
    "roi_align": [(16, 1.5), (2, None)],
    "roi_align_backward": [(30, 2)],
    "multilevel_roi_align": [(12, None)],
    "multilevel_roi_align_backward": [(None, None)],
    "roi_pool": [(25, 10), (2, None)],
    "roi_pool_backward": [(None, None)],
    "max_pool": [(3.5, 1.3), (1.4, 0.95)],
    "max_pool_training": [(None, None), (None, None)],
    "max_pool3d_grad": [(10, 2), (1.5, None)],
}

_COMPUTE_BOUND = 2.0
"""A row counts as compute-bound if one thread takes this many times the floor."""


@dataclass(frozen=True)
class Figure:
    """A measured value, and the bound that it should keep, if there is one."""

    value: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"
    where: str = ""

    @property
    def missed(self) -> bool:
        """Whether it breaks its bound."""
        return self.value < (self.at_least or 0) or self.value > (self.at_most or self.value)


@dataclass(frozen=True)
class Standing:
    """One quantity over a set of rows."""

    title: str
    rows: int
    mean: Figure
    worst: Figure


def _standing(
    title: str,
    values: list[tuple[float, Row]],
    mean_at_least: float | None = None,
    each_at_least: float | None = None,
    each_at_most: float | None = None,
) -> Iterator[Standing]:
    if values:
        value, row = (max if each_at_most else min)(values, key=lambda pair: pair[0])
        where = f"{row.operator}, {row.workload}, {row.layout}"
        mean = Figure(geometric_mean(value for value, _ in values), mean_at_least)
        yield Standing(
            title, len(values), mean, Figure(value, each_at_least, each_at_most, "x", where)
        )


def against_peers(results: Results) -> Iterator[Standing]:
    """Compare each operator with the fastest of each group of rivals, row by row."""
    for operator, bounds in _SPEED_UPS.items():
        rows = [row for row in results.headline_rows if row.operator == operator]
        for (rivals, peers), (mean, each) in zip(_RIVALS.items(), bounds, strict=False):
            values = [(ratio, row) for row in rows if (ratio := row.speed_up(peers))]
            yield from _standing(f"{OPERATORS[operator]} against {rivals}", values, mean, each)


def against_itself(results: Results) -> Iterator[Standing]:
    """Compare poolkit with the floor, across types and across thread counts."""
    rows = results.headline_rows
    index = {(r.operator, r.workload, r.layout, r.type, r.threads): r for r in results.rows}

    def twins(
        keep: Callable[[Row], bool], dtype: str = "float32", threads: int | None = None
    ) -> list[tuple[Row, Row]]:
        keys = [(r.operator, r.workload, r.layout, dtype, threads or r.threads) for r in rows]
        pairs = [(row, index.get(key)) for row, key in zip(rows, keys, strict=True)]
        return [(row, twin) for row, twin in pairs if twin and twin is not row and keep(twin)]

    def is_large_pooling(row: Row) -> bool:
        as_float32 = row.input_bytes * (1 if row.type == "float32" else 2)
        return row.operator == "max_pool" and as_float32 > results.cache_bytes

    values = [(row.over_floor, row) for row in rows if is_large_pooling(row)]
    yield from _standing("MaxPool beyond the cache, time over the floor", values, each_at_most=1.3)
    for dtype in TYPES[1:]:
        values = [(row.seconds / half.seconds, row) for row, half in twins(lambda _: True, dtype)]
        yield from _standing(f"{dtype}, speed over float32", values, each_at_least=1)
        values = [(row.seconds / half.seconds, row) for row, half in twins(is_large_pooling, dtype)]
        title = f"{dtype} MaxPool beyond the cache, speed over float32"
        yield from _standing(title, values, each_at_least=1.5)
    serial = twins(lambda one: one.over_floor > _COMPUTE_BOUND, threads=1)
    values = [(one.seconds / row.seconds, row) for row, one in serial]
    yield from _standing("Compute-bound rows, speed over one thread", values, each_at_least=1.7)


def scaling(results: Results) -> Iterator[tuple[str, Figure]]:
    """List the growth of time with size, and the cost of a tiny call."""
    for one in results.growth:
        yield f"{one.title}, {one.layout}", Figure(one.ratio, at_most=one.limit)
    for name, seconds in results.tiny_call_seconds.items():
        yield f"A tiny {name} call in C++", Figure(seconds * 1e6, at_most=2, unit=" µs")
