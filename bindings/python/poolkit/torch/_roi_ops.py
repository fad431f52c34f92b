"""torch.ops.poolkit's ROI operators. Each backward operator ends with its forward's options."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from poolkit import _native
from poolkit._call import Planner
from poolkit.torch import _onnx
from poolkit.torch._dispatcher import Derivative, Operator, is_channels_last
from poolkit.torch._job import Inputs, Job, empty_like, has_fixed_shape, plan_on_host, remembered

_AVERAGE = _native.RoiAlignMode.avg


def _fake_pooled(planner: Planner, inputs: Inputs, features: Tensor, size: Sequence[int]) -> Tensor:
    if has_fixed_shape(*inputs.values()):
        plan_on_host(planner, inputs)
    boxes = inputs["boxes"]
    assert boxes is not None
    return features.new_empty(boxes.shape[0], features.shape[1], *size)


def _fake_gradient(grad: Tensor, shape: Sequence[int], channels_last: bool, *_: Any) -> Tensor:
    return empty_like(grad, shape, channels_last)


# ROIAlign

_ALIGN_OPTIONS = "int[] output_size, float spatial_scale, int sampling_ratio, bool aligned"


def _align(size: Sequence[int], scale: float, ratio: int, aligned: bool) -> _native.RoiAlign:
    return _native.RoiAlign(size[0], size[1], scale, ratio, aligned, _AVERAGE)


@remembered
def align_job(input: Tensor, boxes: Tensor, *options: Any) -> Job:
    return Job(_align(*options).plan, {"input": input, "boxes": boxes})


@remembered
def align_backward_job(
    grad: Tensor, shape: Sequence[int], channels_last: bool, boxes: Tensor, *options: Any
) -> Job:
    result = empty_like(grad, shape, channels_last)
    return Job(_align(*options).plan_backward, {"grad": grad, "boxes": boxes}, [result])


def _align_derivative(
    shape: Sequence[int], channels_last: bool, boxes: Tensor, *options: Any
) -> Derivative:
    return Derivative(
        lambda tangent, boxes: roi_align(tangent, boxes, *options),
        lambda grad, boxes: roi_align_backward(grad, shape, channels_last, boxes, *options),
        [boxes],
    )


roi_align: Operator = Operator(
    f"roi_align(Tensor input, Tensor boxes, {_ALIGN_OPTIONS}) -> Tensor",
    kernel=lambda input, boxes, *options: align_job(input, boxes, *options).run(input, boxes),
    fake=lambda input, boxes, *options: _fake_pooled(
        _align(*options).plan, {"input": input, "boxes": boxes}, input, options[0]
    ),
    derivative=lambda _, input, *rest: _align_derivative(
        input.shape, is_channels_last(input), *rest
    ),
    as_onnx=_onnx.roi_align,
)

roi_align_backward: Operator = Operator(
    "roi_align_backward(Tensor grad, SymInt[] input_shape, bool channels_last, Tensor boxes, "
    f"{_ALIGN_OPTIONS}) -> Tensor",
    kernel=lambda grad, shape, channels_last, boxes, *options: align_backward_job(
        grad, shape, channels_last, boxes, *options
    ).run(grad, boxes),
    fake=_fake_gradient,
    derivative=lambda _, grad, *rest: _align_derivative(*rest).transposed(),
)

# ROIAlign over a pyramid. A schema has no list of lists, so the levels' shapes are joined.

_PYRAMID_ARGUMENTS = (
    "Tensor boxes, Tensor? levels, int[] output_size, float[] spatial_scales, int sampling_ratio, "
    "bool aligned, float canonical_size, int canonical_level"
)


def _pyramid(
    size: Sequence[int], scales: Sequence[float], ratio: int, aligned: bool, *rule: Any
) -> _native.MultilevelRoiAlign:
    return _native.MultilevelRoiAlign(size[0], size[1], scales, ratio, aligned, _AVERAGE, *rule)


def _pyramid_inputs(features: list[Tensor], boxes: Tensor, levels: Tensor | None) -> Inputs:
    maps = {f"features[{level}]": feature for level, feature in enumerate(features)}
    return {"boxes": boxes, "levels": levels, **maps}


def _pyramid_forward(
    features: list[Tensor], boxes: Tensor, levels: Tensor | None, *options: Any
) -> Tensor:
    job = Job(_pyramid(*options).plan, _pyramid_inputs(features, boxes, levels))
    return job.run_all(boxes, levels, *features)[0]


def _pyramid_fake(
    features: list[Tensor], boxes: Tensor, levels: Tensor | None, *options: Any
) -> Tensor:
    inputs = _pyramid_inputs(features, boxes, levels)
    return _fake_pooled(_pyramid(*options).plan, inputs, features[0], options[0])


def _pyramid_gradients(
    grad: Tensor, shapes: Sequence[int], channels_last: bool, *_: Any
) -> list[Tensor]:
    return [empty_like(grad, shapes[i : i + 4], channels_last) for i in range(0, len(shapes), 4)]


def _pyramid_backward(
    grad: Tensor,
    shapes: Sequence[int],
    channels_last: bool,
    boxes: Tensor,
    levels: Tensor | None,
    *options: Any,
) -> Sequence[Tensor]:
    inputs = {"grad": grad, "boxes": boxes, "levels": levels}
    results = _pyramid_gradients(grad, shapes, channels_last)
    return Job(_pyramid(*options).plan_backward, inputs, results).run_all(grad, boxes, levels)


def _pyramid_derivative(
    shapes: Sequence[int], channels_last: bool, boxes: Tensor, levels: Tensor | None, *options: Any
) -> Derivative:
    return Derivative(
        lambda tangents, *saved: multilevel_roi_align(tangents, *saved, *options),
        lambda grad, *saved: multilevel_roi_align_backward(
            grad, shapes, channels_last, *saved, *options
        ),
        [boxes, levels],
    )


multilevel_roi_align: Operator = Operator(
    f"multilevel_roi_align(Tensor[] features, {_PYRAMID_ARGUMENTS}) -> Tensor",
    kernel=_pyramid_forward,
    fake=_pyramid_fake,
    derivative=lambda _, features, *rest: _pyramid_derivative(
        [size for level in features for size in level.shape], is_channels_last(features[0]), *rest
    ),
    as_onnx=_onnx.multilevel_roi_align,
)

multilevel_roi_align_backward: Operator = Operator(
    "multilevel_roi_align_backward(Tensor grad, SymInt[] input_shapes, bool channels_last, "
    f"{_PYRAMID_ARGUMENTS}) -> Tensor[]",
    kernel=_pyramid_backward,
    fake=_pyramid_gradients,
    derivative=lambda _, grad, *rest: _pyramid_derivative(*rest).transposed(),
)

# ROIPooling. Its indices are int32, as torchvision's are.

_POOL_OPTIONS = "int[] output_size, float spatial_scale"


def _pool(size: Sequence[int], scale: float, with_indices: bool = False) -> _native.RoiPool:
    return _native.RoiPool(size[0], size[1], scale, scale, with_indices)


def _pool_fake(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Tensor:
    return _fake_pooled(_pool(size, scale).plan, {"input": input, "boxes": boxes}, input, size)


def _pool_results(input: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    values = _pool_fake(input, *rest)
    return values, torch.empty_like(values, dtype=torch.int32)


@remembered
def _pool_job(input: Tensor, boxes: Tensor, *options: Any) -> Job:
    return Job(_pool(*options).plan, {"input": input, "boxes": boxes})


@remembered
def pool_with_indices_job(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Job:
    results = _pool_results(input, boxes, size, scale)
    return Job(_pool(size, scale, True).plan, {"input": input, "boxes": boxes}, results)


@remembered
def pool_backward_job(
    grad: Tensor,
    shape: Sequence[int],
    channels_last: bool,
    boxes: Tensor,
    indices: Tensor,
    size: Sequence[int],
    scale: float,
) -> Job:
    inputs = {"grad": grad, "boxes": boxes, "indices": indices}
    result = empty_like(grad, shape, channels_last)
    return Job(_pool(size, scale, True).plan_backward, inputs, [result])


def _pick_maxima(input: Tensor, boxes: Tensor, indices: Tensor) -> Tensor:
    # A GPU does not refuse a bad batch index; it gives that row the index -1.
    images = boxes[:, 0].long().clamp(0, input.shape[0] - 1).view(-1, 1, 1, 1)
    channels = torch.arange(input.shape[1], device=input.device).view(-1, 1, 1)
    return input.flatten(2)[images, channels, indices.long()].masked_fill(indices < 0, 0)


def _pool_derivative(
    shape: Sequence[int], channels_last: bool, boxes: Tensor, indices: Tensor, *options: Any
) -> Derivative:
    return Derivative(
        _pick_maxima,
        lambda grad, *saved: roi_pool_backward(grad, shape, channels_last, *saved, *options),
        [boxes, indices],
    )


roi_pool: Operator = Operator(
    f"roi_pool(Tensor input, Tensor boxes, {_POOL_OPTIONS}) -> Tensor",
    kernel=lambda input, boxes, *options: _pool_job(input, boxes, *options).run(input, boxes),
    fake=_pool_fake,
    when_training=lambda *arguments: roi_pool_with_indices(*arguments)[0],
    as_onnx=_onnx.roi_pool,
)

roi_pool_with_indices: Operator = Operator(
    f"roi_pool_with_indices(Tensor input, Tensor boxes, {_POOL_OPTIONS}) -> (Tensor, Tensor)",
    kernel=lambda input, boxes, *options: pool_with_indices_job(input, boxes, *options).run(
        input, boxes
    ),
    fake=_pool_results,
    derivative=lambda results, input, boxes, *options: _pool_derivative(
        input.shape, is_channels_last(input), boxes, results[1], *options
    ),
)

roi_pool_backward: Operator = Operator(
    "roi_pool_backward(Tensor grad, SymInt[] input_shape, bool channels_last, Tensor boxes, "
    f"Tensor indices, {_POOL_OPTIONS}) -> Tensor",
    kernel=lambda grad, shape, channels_last, boxes, indices, *options: pool_backward_job(
        grad, shape, channels_last, boxes, indices, *options
    ).run(grad, boxes, indices),
    fake=_fake_gradient,
    derivative=lambda _, grad, *rest: _pool_derivative(*rest).transposed(),
)
