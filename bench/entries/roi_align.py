"""ROIAlign on one map and on a pyramid, and their gradients."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import poolkit
from bench.case import Node, Runner, Runs
from bench.entries.regions import RegionCase, Regions
from bench.storage import Array


class Pooling(RegionCase):
    """What the forward passes of all kinds of boxes share."""

    in_chart = True

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.spatial_scale, *self.w.sampling
        return self.plan(getattr(poolkit, self.w.operator), self.x, self.boxes, *options)

    def pytorch(self, torch: Any) -> Runs:
        arguments = self.x, self.upright, *self.bins, *self.w.sampling
        return {"direct": lambda: [torch.ops.torchvision.roi_align(*arguments)]}

    def tolerance(self, library: str) -> tuple[float, float]:
        # These two round the positions of samples differently.
        return 0, 1e-3 if library in ("onnxruntime", "openvino") else 0

    def node(self, name: str, height: str, width: str, *routes: str, **attributes: Any) -> Node:
        attributes[height], attributes[width] = self.w.output_size
        attributes.update(spatial_scale=self.w.spatial_scale, sampling_ratio=self.w.sampling_ratio)
        boxes = {"boxes": self.boxes[:, 1:].copy(), "images": self.boxes[:, 0].astype("int64")}
        return Node(name, attributes, boxes, routes)


class Forward(Pooling):
    title, sections = "ROIAlign", ("roi_align",)

    def onnxruntime(self) -> Node:
        shift = "half_pixel" if self.w.aligned else "output_half_pixel"
        return self.node(
            "RoiAlign", "output_height", "output_width", coordinate_transformation_mode=shift
        )

    def openvino(self) -> Node:
        # The planar kernel takes seconds, unless there is little to pool or to put in a vector.
        little = self.w.x[1] < 8 or 4 * math.prod(self.w.output_shape) < self.x.size
        routes = ["direct"] * little + ["after a convolution", "after a pooling"]
        shift = "half_pixel_for_nn" if self.w.aligned else "asymmetric"
        return self.node(
            "roi_align", "pooled_h", "pooled_w", *routes, mode="avg", aligned_mode=shift
        )


class Backward(RegionCase):
    title, sections = "ROIAlign backward", ("roi_align",)
    is_gradient = in_chart = True

    def ours(self) -> Runner:
        arguments = self.grad, self.boxes, self.w.x, self.w.spatial_scale, *self.w.sampling
        backward = getattr(poolkit, f"{self.w.operator}_backward")
        return self.plan(backward, *arguments, out=self.storage.empty(self.w.x))

    def pytorch(self, torch: Any) -> Runs:
        backward = torch.ops.torchvision._roi_align_backward
        arguments = self.grad, self.upright, *self.bins, *self.w.x, *self.w.sampling
        return self.from_planar(torch, lambda: [backward(*arguments)])


class Pyramid(RegionCase):
    title, sections = "Pyramid ROIAlign", ("multilevel_roi_align",)
    in_chart, capturable = True, False

    @classmethod
    def sweeps(cls, workload: Regions) -> bool:
        return False

    def draw(self) -> None:
        self.maps = [self.x, *map(self.storage.normal, self.w.shapes[1:])]
        order = self.w.rows[:, 0].argsort(kind="stable")  # MultiScaleRoIAlign goes image by image.
        self.boxes = self.storage.boxes(self.w.rows[order])
        self.upright = self.storage.boxes(self.w.upright_rows[order])

    def input_bytes(self) -> int:
        return sum(x.nbytes for x in self.maps)

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.scales, *self.w.sampling
        forward = getattr(poolkit, f"multilevel_{self.w.operator}")
        return self.plan(forward, self.maps, self.boxes, *options)

    def pytorch(self, torch: Any) -> Runs:
        from torchvision.ops import MultiScaleRoIAlign

        if self.storage.type != "float32":  # It computes the areas of boxes in their own type.
            return {}
        return self.through(torch, self.module_call(MultiScaleRoIAlign))

    def through(self, torch: Any, forward: Callable[[], Array]) -> Runs:
        return {"direct": lambda: [forward()]}

    def module_call(self, module: Any) -> Callable[[], Array]:
        """Bind a MultiScaleRoIAlign class to the case's tensors."""
        maps = {str(level): x.requires_grad_(self.is_gradient) for level, x in enumerate(self.maps)}
        boxes = [self.upright[self.upright[:, 0] == image, 1:] for image in range(self.w.x[0])]
        pool = module(list(maps), self.w.output_size, self.w.sampling_ratio)
        return partial(pool, maps, boxes, [self.w.image_size] * len(boxes))


class PyramidBackward(Pyramid):
    title = "Pyramid ROIAlign backward"
    is_gradient, in_chart = True, False

    def ours(self) -> Runner:
        arguments = self.grad, self.boxes, self.w.shapes, self.w.scales, *self.w.sampling
        out = [self.storage.empty(shape) for shape in self.w.shapes]
        backward = getattr(poolkit, f"multilevel_{self.w.operator}_backward")
        return self.plan(backward, *arguments, out=out)

    def through(self, torch: Any, forward: Callable[[], Array]) -> Runs:
        backward = partial(torch.autograd.grad, forward(), self.maps, self.grad, retain_graph=True)
        return self.from_planar(torch, backward)
