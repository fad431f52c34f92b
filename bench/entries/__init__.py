"""One entry per operator: its inputs, our call, its floor and its peers' calls."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bench.case import Case, Workload
from bench.entries import (
    adaptive_pool,
    avg_pool,
    max_pool,
    max_unpool,
    roi_align,
    roi_align3d,
    roi_align_rotated,
    roi_pool,
)

OPERATORS: dict[str, type[Case[Any]]] = {
    "roi_align": roi_align.Forward,
    "roi_align_backward": roi_align.Backward,
    "multilevel_roi_align": roi_align.Pyramid,
    "multilevel_roi_align_backward": roi_align.PyramidBackward,
    "roi_align_rotated": roi_align_rotated.Forward,
    "roi_align_rotated_backward": roi_align_rotated.Backward,
    "multilevel_roi_align_rotated": roi_align_rotated.Pyramid,
    "multilevel_roi_align_rotated_backward": roi_align_rotated.PyramidBackward,
    "roi_align3d": roi_align3d.Forward,
    "roi_align3d_backward": roi_align3d.Backward,
    "roi_pool": roi_pool.Forward,
    "roi_pool_indices": roi_pool.Indices,
    "roi_pool_backward": roi_pool.Backward,
    "max_pool": max_pool.Forward,
    "max_pool_indices_plane": max_pool.PlaneIndices,
    "max_pool_indices_window": max_pool.WindowIndices,
    "max_pool_backward_plane": max_pool.PlaneBackward,
    "max_pool_backward_window": max_pool.WindowBackward,
    "max_pool_training": max_pool.Training,
    "max_pool3d_grad": max_pool.Grad3d,
    "avg_pool": avg_pool.Forward,
    "avg_pool_backward": avg_pool.Backward,
    "adaptive_avg_pool": adaptive_pool.Average,
    "adaptive_avg_pool_backward": adaptive_pool.AverageBackward,
    "adaptive_max_pool": adaptive_pool.Maximum,
    "adaptive_max_pool_backward": adaptive_pool.MaximumBackward,
    "max_unpool": max_unpool.Forward,
    "max_unpool_backward": max_unpool.Backward,
}


def problems(
    file: Path, operators: Sequence[str], names: Sequence[str] | None = None
) -> Iterator[tuple[str, Workload]]:
    """Pair each of the operators with its workloads in a file, or with those of some names."""
    if unknown := [operator for operator in operators if operator not in OPERATORS]:
        raise SystemExit(f"There is no operator {unknown[0]}, only {', '.join(OPERATORS)}.")
    sections = json.loads(file.read_text())
    for operator in operators:
        entry = OPERATORS[operator]
        for line in (line for section in entry.sections for line in sections.get(section, ())):
            if not names or line["name"] in names:
                fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in line.items()}
                yield operator, entry.workload_type(**fields)
