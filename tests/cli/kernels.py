"""Plain NumPy kernels that share nothing with poolkit, and that can be given a bug by name.

Each takes the inputs and options of a case in a manifest. Sums are float64, so a right one also
shows that the cases do not depend on the order of arithmetic.
"""

import itertools
import math

import numpy as np


def _windows(sides, kernel_size, stride, bug, pads=None, dilation=None, ceil_mode=False, **more):
    """For each axis and window: its real cells, and how many taps are within the padded input."""
    axes = len(sides)
    for axis, (side, kernel, step) in enumerate(zip(sides, kernel_size, stride, strict=True)):
        gap = dilation[axis] if dilation and bug != "no dilation" else 1
        span = (kernel - 1) * (dilation[axis] if dilation else 1) + 1
        if pads is None:
            total = max((-(-side // step) - 1) * step + span - side, 0) * (
                more["padding"] == "same"
            )
            before, after = total // 2, total - total // 2
            before, after = (after, before) if bug == "odd pad first" else (before, after)
        else:
            before, after = pads[axis::axes] if dilation else pads[2 * axis : 2 * axis + 2]
        count = (side + before + after - span + ceil_mode * (step - 1)) // step + 1
        count -= ceil_mode and bug != "no drop" and (count - 1) * step - before >= side
        kernel -= bug == "last tap skipped" and axis == axes - 1
        taps = np.arange(count)[:, None] * step - before + gap * np.arange(kernel)
        yield [(row[(row >= 0) & (row < side)], np.sum(row < side + after)) for row in taps]


def _bins(sides, output_size, bug):
    for side, count in zip(sides, output_size, strict=True):
        starts = np.arange(count) * side // count
        ends = -(-np.arange(1, count + 1) * side // count)
        if bug == "disjoint bins":
            ends = np.maximum(np.arange(1, count + 1) * side // count, starts + 1)
        yield [(np.arange(a, b), b - a) for a, b in zip(starts, ends, strict=True)]


def _roi_bins(sides, box, output_size, spatial_scale, bug):
    for side, ends, count, scale in zip(
        sides, (box[2::2], box[1::2]), output_size, spatial_scale, strict=True
    ):
        ends = ends.astype(np.float32) * scale
        away = np.trunc(ends + np.copysign(0.5, ends))
        others = {"truncated": np.trunc(ends), "to even": np.rint(ends), "up": np.floor(ends + 0.5)}
        start, end = others.get(bug, away)
        size = np.float32(max(end - start + (bug != "no + 1"), 1)) / np.float32(count)
        edges = np.arange(count + 1, dtype=np.float32) * size
        first, last = np.floor(edges[:-1]) + start, np.ceil(edges[1:]) + start
        spans = zip(first.clip(0, side), last.clip(0, side), strict=True)
        yield [(np.arange(a, b).astype(int), 0) for a, b in spans]


def _pool(x, spans, dy, bug, average, empty=-np.inf, kernel_size=(), **options):
    """Values, indices and gradient of x, which is [planes, *sides]."""
    sides, x = x.shape[1:], x.reshape(len(x), -1).astype(np.float64)
    shape, rows = [len(axis) for axis in spans], np.arange(len(x))
    y, where = np.full((len(x), math.prod(shape)), empty), np.full((len(x), math.prod(shape)), -1)
    dx, dy = np.zeros_like(x), np.zeros_like(y) if dy is None else dy.reshape(y.shape)
    for i, window in enumerate(itertools.product(*spans)):
        cells = np.ravel_multi_index(np.ix_(*(real for real, _ in window)), sides).ravel()
        block = x[:, cells]
        if not cells.size:
            continue
        if average:
            counted = options.get("count_include_pad", True) != (bug == "other divisor")
            divisor = math.prod(taps for _, taps in window) if counted else cells.size
            divisor = math.prod(kernel_size) if bug == "overhang counted" and counted else divisor
            if bug == "overhang is real" and options["ceil_mode"] and not counted:
                divisor = math.prod(
                    len(real) + kernel - taps
                    for kernel, (real, taps) in zip(kernel_size, window, strict=True)
                )
            divisor = options.get("divisor_override", divisor)
            terms = block.astype(np.float16) if bug == "float16 sums" else block
            y[:, i] = terms.cumsum(axis=1)[:, -1].astype(np.float64) / divisor
            shares = np.full(block.shape, 1 / (1 if bug == "undivided gradient" else divisor))
        else:
            keys = np.where(np.isnan(block), -np.inf, block) if bug == "NaN ignored" else block
            keys = keys.astype(np.float16) if bug == "float16 comparisons" else keys
            last = (np.isnan(keys).any(axis=1) & (bug != "first NaN")) | (bug == "last tie")
            tap = np.where(last, cells.size - 1 - keys[:, ::-1].argmax(axis=1), keys.argmax(axis=1))
            y[:, i], where[:, i] = block[rows, tap], tap if bug == "window index" else cells[tap]
            if bug == "from zero" or (
                bug == "zero padding" and cells.size < math.prod(kernel_size)
            ):
                y[:, i] = np.maximum(y[:, i], 0)
            y[:, i] = np.maximum(y[:, i], np.finfo("f").min if bug == "from lowest" else -np.inf)
            shares = np.arange(cells.size) == tap[:, None]
            shares |= (block == y[:, i, None]) & (bug == "all ties")
        kept = np.where(shares, 0, dx[:, cells]) if bug == "overwritten" else dx[:, cells]
        sums = kept + shares * dy[:, i, None].astype(np.float64)
        dx[:, cells] = sums.astype(np.float16) if bug == "float16 sums" else sums
    return y.reshape(-1, *shape), where.reshape(-1, *shape), dx.reshape(-1, *sides)


def _pool_windows(name, x, dy, bug, options):
    make = _bins if "adaptive" in name else _windows
    spans = list(make(x.shape[2:], bug=bug, **options))
    planes = (x[[0] * len(x)] if bug == "image 0" else x).reshape(-1, *x.shape[2:])
    results = _pool(planes, spans, dy, bug, "avg" in name, **options)
    return [result.reshape(*x.shape[:2], *result.shape[1:]) for result in results]


def _roi_pool(x, boxes, dy, bug, options):
    y, where, dx = [], [], np.zeros(x.shape)
    for row, box in enumerate(boxes):
        image = int(box[0]) * (bug != "image 0")
        spans = list(_roi_bins(x.shape[2:], box, bug=bug, **options))
        empty = -np.inf if bug == "empty is -inf" else 0.0
        results = _pool(x[image], spans, None if dy is None else dy[row], bug, False, empty)
        y.append(results[0]), where.append(results[1])
        dx[image] += results[2]
    return np.array(y), np.array(where), dx


def _samples(box, bug, output_size, spatial_scale, sampling_ratio, aligned, **rotation):
    """Their positions as [axis, *bins, sample]."""
    aligned, axes = aligned != (bug == "other shift"), len(output_size)
    scale = np.array(spatial_scale[::-1] if bug == "scales reversed" else spatial_scale)
    if rotation:
        centre, size = box[2:0:-1] * scale - aligned / 2, box[4:2:-1] * scale
    else:
        corners = box[1:].reshape(2, axes)[:, :: 1 if bug == "z, y, x" else -1]
        start, end = corners * scale - aligned / 2
        size = end - start
    size = size if aligned or bug == "no least size" else np.maximum(size, 1)
    start = -size / 2 if rotation else start
    fixed = 2 if bug == "two samples" else sampling_ratio
    grid = [fixed] * axes if sampling_ratio > 0 else np.ceil(size / output_size).clip(1)
    bins = np.moveaxis(np.indices(output_size), 0, -1)[..., None, :]
    within = (np.indices(np.int64(grid)).reshape(axes, -1).T + 0.5) / grid
    points = np.moveaxis(start + (bins + within) * size / output_size, -1, 0)
    if not rotation:
        return points
    angle = box[5] if rotation["radians"] != (bug == "other unit") else np.radians(box[5])
    angle *= -1 if rotation["clockwise"] != (bug == "other sign") else 1
    (v, u), cos, sin = points, np.cos(angle), np.sin(angle)
    return np.array([v * cos - u * sin + centre[0], v * sin + u * cos + centre[1]])


def _roi_align(x, boxes, dy, bug, options):
    sides, x = x.shape[2:], x.reshape(*x.shape[:2], -1).astype(np.float64)
    y, dx = [], np.zeros(x.shape)
    for row, box in enumerate(boxes.astype(np.float64)):
        image, points = int(box[0]) * (bug != "image 0"), _samples(box, bug, **options)
        limits = np.reshape(sides, (-1, *[1] * (points.ndim - 1)))
        on_map = ((points >= -1) & (points <= limits)).all(axis=0) | (bug == "clamped")
        points = points.clip(0, limits - 1)
        low, cells, weights = points.astype(int), [], []
        for corner in itertools.product((0, 1), repeat=len(sides)):
            high = np.reshape(corner, limits.shape)
            cells.append(np.ravel_multi_index(tuple(low + high), sides, mode="clip"))
            weights.append(on_map * np.where(high, points - low, 1 - points + low).prod(axis=0))
        cells, weights, count = np.stack(cells, -1), np.stack(weights, -1), points.shape[-1]
        samples = (x[image][:, cells] * weights).sum(axis=-1)
        samples = samples.astype(np.float16) if bug == "float16 sums" else samples
        y.append(samples.cumsum(axis=-1)[..., -1].astype(np.float64) / count)
        for channel in range(0 if dy is None else x.shape[1]):
            terms = dy[row, channel, ..., None, None].astype(np.float64) * weights / count
            store = np.put if bug == "overwritten" else np.add.at
            store(dx[image, channel], cells[on_map], terms[on_map])
    return np.array(y), None, dx.reshape(*x.shape[:2], *sides)


def _unpool(x, indices, dy, bug, options):
    y, dx = np.zeros((*x.shape[:2], math.prod(options["output_size"]))), np.zeros(x.shape)
    for plane in np.ndindex(x.shape[:2]):
        cells = indices[plane].ravel()
        order = slice(None, None, -1 if bug == "first wins" else 1)
        winners = dict(list(zip(cells, range(cells.size), strict=True))[order])
        y[plane][list(winners)] = x[plane].ravel()[list(winners.values())]
        for source, cell in enumerate(cells if dy is not None else []):
            if winners[cell] == source or bug == "all get a gradient":
                dx[plane].flat[source] = dy[plane].flat[cell]
    return y.reshape(*x.shape[:2], *options["output_size"]), None, dx


def _spoil(y, bug):
    """The bugs of storing a result, which any operator can have."""
    channels = y.shape[1]
    if bug in ("channel tail", "channel tail of garbage") and channels > 8:
        garbage = np.random.default_rng(0).normal(size=y[:, channels // 8 * 8 :].shape)
        y[:, channels // 8 * 8 :] = 0 if bug == "channel tail" else garbage
    if bug == "last row" and y.shape[-2] > 1:
        y[..., -1, :] = y[..., -2, :]
    if bug == "flat tail":
        y.reshape(-1)[y.size // 64 * 64 :] = np.nan
    return y.swapaxes(-1, -2).reshape(y.shape) if bug == "transposed" else y


@np.errstate(all="ignore")
def run(operator, inputs, options, bug=None):
    x, dy = inputs["x"], inputs.get("grad_output")
    dy = np.abs(dy) if bug == "unsigned gradient" else dy
    index_type = np.uint16 if bug == "16-bit indices" else np.int64
    if "unpool" in operator:
        results = _unpool(x, inputs["indices"].astype(index_type), dy, bug, options)
    elif "roi" in operator:
        kernel = _roi_pool if "roi_pool" in operator else _roi_align
        results = kernel(x, inputs["boxes"], dy, bug, options)
    else:
        results = _pool_windows(operator, x, dy, bug, options)
    if operator.endswith("_indices"):
        indices = np.where(results[1] < 0, -1, results[1].astype(index_type).astype(np.int64))
        return _spoil(indices, bug)
    return _spoil(np.ascontiguousarray(results[0 if dy is None else 2]), bug).astype(x.dtype)
