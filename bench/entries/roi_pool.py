"""ROIPooling and its gradient."""

from typing import Any

import numpy as np

import poolkit
from bench.case import Node, Runner, Runs
from bench.entries.regions import RegionCase, Regions


class _RoiPool(RegionCase):
    sections = ("roi_pool",)

    @classmethod
    def sweeps(cls, workload: Regions) -> bool:
        return workload.sampling_ratio == 0


class Forward(_RoiPool):
    title = "ROIPooling"
    in_chart = True

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.spatial_scale
        return self.plan(poolkit.roi_pool, self.x, self.boxes, *options)

    def pytorch(self, torch: Any) -> Runs:
        arguments = self.x, self.boxes, *self.bins
        return {"direct": lambda: torch.ops.torchvision.roi_pool(*arguments)[:1]}

    def onnxruntime(self) -> Node:
        attributes = {"pooled_shape": self.w.output_size, "spatial_scale": self.w.spatial_scale}
        return Node("MaxRoiPool", attributes, {"boxes": self.boxes})

    def openvino(self) -> Node:
        attributes = {"output_roi": self.w.output_size, "spatial_scale": self.w.spatial_scale}
        return Node("roi_pooling", attributes, {"boxes": self.boxes})

    def comparable(self, library: str) -> Any:
        """OpenVINO computes bin edges in integers, so leave out boxes where float32 ones differ."""
        if library != "openvino":
            return ...
        corners, same = np.floor(self.boxes[:, 1:] * self.w.spatial_scale + 0.5), []
        for axis, bins in zip((1, 0), self.w.output_size, strict=True):
            cells = np.maximum(corners[:, axis + 2] - corners[:, axis] + 1, 1)[:, None]
            steps = np.arange(bins + 1)
            rounded, exact = steps.astype(np.float32) * (cells / bins), steps * cells / bins
            same += [edge(rounded) == edge(exact) for edge in (np.floor, np.ceil)]
        return np.hstack(same).all(axis=1)


class Indices(_RoiPool):
    title = "ROIPooling with indices"
    by_default = False

    def ours(self) -> Runner:
        options = self.w.output_size, self.w.spatial_scale
        return self.plan(poolkit.roi_pool, self.x, self.boxes, *options, return_indices=True)

    def pytorch(self, torch: Any) -> Runs:
        return {"direct": lambda: torch.ops.torchvision.roi_pool(self.x, self.boxes, *self.bins)}


class Backward(_RoiPool):
    title = "ROIPooling backward"
    is_gradient = True

    def draw(self) -> None:
        super().draw()
        self.indices = self.storage.empty(self.w.output_shape, "planar", "int32")
        out = self.storage.empty(self.w.output_shape, "planar"), self.indices
        options = self.w.output_size, self.w.spatial_scale
        poolkit.roi_pool(self.x, self.boxes, *options, return_indices=True, out=out)

    def bytes_to_read(self) -> int:
        return int(self.grad.nbytes + self.indices.nbytes)

    def ours(self) -> Runner:
        arguments = self.grad, self.boxes, self.indices, self.w.x, self.w.spatial_scale
        return self.plan(poolkit.roi_pool_backward, *arguments, out=self.storage.empty(self.w.x))

    def pytorch(self, torch: Any) -> Runs:
        backward = torch.ops.torchvision._roi_pool_backward
        arguments = self.grad, self.boxes, self.indices, *self.bins, *self.w.x
        return self.from_planar(torch, lambda: [backward(*arguments)])
