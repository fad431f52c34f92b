"""ROIAlign on one map and on a pyramid, and their gradients."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import poolkit
from bench.case import Node, Runner, Runs
from bench.entries.regions import RegionCase, Regions
from bench.storage import Array


class Forward(RegionCase):
    title, sections = "ROIAlign", ("roi_align",)
    in_chart = True

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.spatial_scale, *self.w.sampling
        return self.plan(poolkit.roi_align, self.x, self.boxes, *options)

    def pytorch(self, torch: Any) -> Runs:
        arguments = self.x, self.boxes, *self.bins, *self.w.sampling
        return {"direct": lambda: [torch.ops.torchvision.roi_align(*arguments)]}

    def onnxruntime(self) -> Node:
        shift = "half_pixel" if self.w.aligned else "output_half_pixel"
        return self._node(
            "RoiAlign", "output_height", "output_width", coordinate_transformation_mode=shift
        )

    def openvino(self) -> Node:
        # The planar kernel takes seconds, unless there is little to pool or to put in a vector.
        little = self.w.x[1] < 8 or 4 * math.prod(self.w.output_shape) < self.x.size
        routes = ["direct"] * little + ["after a convolution", "after a pooling"]
        shift = "half_pixel_for_nn" if self.w.aligned else "asymmetric"
        return self._node(
            "roi_align", "pooled_h", "pooled_w", *routes, mode="avg", aligned_mode=shift
        )

    def tolerance(self, library: str) -> tuple[float, float]:
        # These two round the positions of samples differently.
        return 0, 1e-3 if library in ("onnxruntime", "openvino") else 0

    def _node(self, name: str, height: str, width: str, *routes: str, **attributes: Any) -> Node:
        attributes[height], attributes[width] = self.w.output_size
        attributes.update(spatial_scale=self.w.spatial_scale, sampling_ratio=self.w.sampling_ratio)
        boxes = {"corners": self.boxes[:, 1:].copy(), "images": self.boxes[:, 0].astype("int64")}
        return Node(name, attributes, boxes, routes)


class Backward(RegionCase):
    title, sections = "ROIAlign backward", ("roi_align",)
    is_gradient = in_chart = True

    def ours(self) -> Runner:
        arguments = self.grad, self.boxes, self.w.x, self.w.spatial_scale, *self.w.sampling
        return self.plan(poolkit.roi_align_backward, *arguments, out=self.storage.empty(self.w.x))

    def pytorch(self, torch: Any) -> Runs:
        backward = torch.ops.torchvision._roi_align_backward
        arguments = self.grad, self.boxes, *self.bins, *self.w.x, *self.w.sampling
        return self.from_planar(torch, lambda: [backward(*arguments)])


class Pyramid(RegionCase):
    title, sections = "Pyramid ROIAlign", ("multilevel_roi_align",)
    in_chart, capturable = True, False

    @classmethod
    def sweeps(cls, workload: Regions) -> bool:
        return False

    def draw(self) -> None:
        self.maps = [self.x, *map(self.storage.normal, self.w.shapes[1:])]
        rows = self.w.rows  # MultiScaleRoIAlign takes them image by image.
        self.boxes = self.storage.boxes(rows[rows[:, 0].argsort(kind="stable")])

    def input_bytes(self) -> int:
        return sum(x.nbytes for x in self.maps)

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.scales, *self.w.sampling
        return self.plan(poolkit.multilevel_roi_align, self.maps, self.boxes, *options)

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
        boxes = [self.boxes[self.boxes[:, 0] == image, 1:] for image in range(self.w.x[0])]
        pool = module(list(maps), self.w.output_size, self.w.sampling_ratio)
        return partial(pool, maps, boxes, [self.w.image_size] * len(boxes))


class PyramidBackward(Pyramid):
    title = "Pyramid ROIAlign backward"
    is_gradient, in_chart = True, False

    def ours(self) -> Runner:
        arguments = self.grad, self.boxes, self.w.shapes, self.w.scales, *self.w.sampling
        out = [self.storage.empty(shape) for shape in self.w.shapes]
        return self.plan(poolkit.multilevel_roi_align_backward, *arguments, out=out)

    def through(self, torch: Any, forward: Callable[[], Array]) -> Runs:
        backward = partial(torch.autograd.grad, forward(), self.maps, self.grad, retain_graph=True)
        return self.from_planar(torch, backward)
