"""PyTorch's max pooling and torchvision's ROI operators."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
import torchvision
from torch import Tensor

from bench.compare.cases import Case, RegionCase, WindowCase, in_layout
from bench.compare.libraries import Runner
from bench.compare.names import LAYOUTS


def version() -> str:
    """Name both releases."""
    return f"{torch.__version__}, torchvision {torchvision.__version__}"


def _pyramid(case: RegionCase) -> Callable[[], Sequence[Tensor]]:
    w = case.workload
    backward = case.operator.endswith("backward")
    maps = {str(i): x.detach().requires_grad_(backward) for i, x in enumerate(case.maps)}
    boxes = [case.boxes[case.boxes[:, 0] == image, 1:] for image in range(w.x[0])]
    module = torchvision.ops.MultiScaleRoIAlign(list(maps), w.output_size, w.sampling_ratio)
    forward = partial(module, maps, boxes, [w.image_size] * w.x[0])
    if not backward:
        return lambda: [forward()]
    return partial(
        torch.autograd.grad, forward(), list(maps.values()), case.grad, retain_graph=True
    )


def _one_map(case: RegionCase) -> Callable[[], Sequence[Tensor]]:
    w, ops = case.workload, torch.ops.torchvision
    bins, sampling = (w.spatial_scale, *w.output_size), (w.sampling_ratio, w.aligned)
    calls: dict[str, Callable[[], Tensor]] = {
        "roi_align": lambda: ops.roi_align(case.x, case.boxes, *bins, *sampling),
        "roi_pool": lambda: ops.roi_pool(case.x, case.boxes, *bins)[0],
        "roi_align_backward": lambda: ops._roi_align_backward(
            case.grad, case.boxes, *bins, *w.x, *sampling
        ),
        "roi_pool_backward": lambda: ops._roi_pool_backward(
            case.grad, case.boxes, case.indices, *bins, *w.x
        ),
    }
    call = calls[case.operator]
    return lambda: [call()]


def _regions(case: RegionCase) -> Runner:
    run = _pyramid(case) if case.operator.startswith("multilevel") else _one_map(case)
    if case.operator.endswith("backward") and case.layout == "channels_last":
        layout = torch.channels_last
        return Runner("via planar", lambda: [g.contiguous(memory_format=layout) for g in run()])
    return Runner("direct", run)


def _windows(case: WindowCase, inner_layout: str) -> Runner:
    pool = getattr(torch.nn.functional, f"max_pool{len(case.workload.kernel)}d")
    options = case.workload.options
    direct = inner_layout == case.layout

    def convert(tensor: Tensor, layout: str) -> Tensor:
        return tensor if direct else in_layout(tensor, layout)

    def run() -> Sequence[Tensor]:
        x = convert(case.x, inner_layout)
        if case.operator == "max_pool":
            return [convert(pool(x, *options), case.layout)]
        x = x.detach().requires_grad_()
        y = pool(x, *options)
        (grad_x,) = torch.autograd.grad(y, x, convert(case.grad, inner_layout))
        results = [grad_x] if case.operator == "max_pool3d_grad" else [y.detach(), grad_x]
        return [convert(result, case.layout) for result in results]

    return Runner("direct" if direct else f"via {inner_layout}", run)


def runners(case: Case, threads: int) -> Iterator[Runner]:
    """Offer max pooling in either layout: two conversions can cost less than the slower kernel.

    The thread count is a setting of the process, which the caller makes before each turn.
    """
    if isinstance(case, RegionCase):
        yield _regions(case)
    else:
        yield from (_windows(case, layout) for layout in LAYOUTS)
