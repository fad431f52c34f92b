// Each operator's calls as trials.
#pragma once

#include "poolkit/adaptive_pool.h"
#include "poolkit/avg_pool.h"
#include "poolkit/max_pool.h"
#include "poolkit/max_unpool.h"
#include "poolkit/roi_align.h"
#include "poolkit/roi_align3d.h"
#include "poolkit/roi_align_rotated.h"
#include "poolkit/roi_pool.h"
#include "support/trial.h"

namespace poolkit::test {

/// `results` are the maxima, and then their indices if the options ask for any.
template <class Forward = MaxPoolPlan, class Options = MaxPoolOptions>
Trial max_pool_trial(const Options& options, const TestTensor& x, const Descs& results) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return Forward(at[0], on(how, options), at[1], optional(at, 2));
  };
  return {plan, {x}, results};
}

template <class Backward = MaxPoolBackwardPlan, class Options = MaxPoolOptions>
Trial max_pool_backward_trial(const Options& options, const TestTensor& grad_output,
                              const TestTensor& indices, const TensorDesc& grad_input) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return Backward(at[0], at[1], at[2], on(how, options));
  };
  return {plan, {grad_output, indices}, {grad_input}};
}

inline Trial max_pool3d_grad_trial(const MaxPoolOptions& options, const TestTensor& x,
                                   const TestTensor& grad_output, const TensorDesc& grad_input) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return MaxPool3dGradPlan(at[0], at[1], on(how, options), at[2]);
  };
  return {plan, {x, grad_output}, {grad_input}};
}

template <class Forward, class Options>
Trial average_trial(const Options& options, const TestTensor& x, const TensorDesc& out) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return Forward(at[0], on(how, options), at[1]);
  };
  return {plan, {x}, {out}};
}

template <class Backward, class Options>
Trial average_backward_trial(const Options& options, const TestTensor& grad_output,
                             const TensorDesc& grad_input) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return Backward(at[0], at[1], on(how, options));
  };
  return {plan, {grad_output}, {grad_input}};
}

/// Of MaxUnpoolPlan or of its gradient.
template <class Either>
Trial unpool_trial(const MaxUnpoolOptions& options, const TestTensor& from,
                   const TestTensor& indices, const TensorDesc& to) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return Either(at[0], at[1], on(how, options), at[2]);
  };
  return {plan, {from, indices}, {to}};
}

inline Trial roi_pool_trial(RoiPoolOptions options, const TestTensor& x, const TestTensor& boxes,
                            const Descs& results) {
  options.return_indices = results.size() == 2;
  const auto plan = [=](const Descs& at, Implementation how) {
    return RoiPoolPlan(at[0], at[1], on(how, options), at[2], optional(at, 3));
  };
  return {plan, {x, boxes}, results};
}

inline Trial roi_pool_backward_trial(const RoiPoolOptions& options, const TestTensor& grad_output,
                                     const TestTensor& boxes, const TestTensor& indices,
                                     const TensorDesc& grad_input) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return RoiPoolBackwardPlan(at[0], at[1], at[2], at[3], on(how, options));
  };
  return {plan, {grad_output, boxes, indices}, {grad_input}};
}

/// One map is a pyramid of one level. `boxes` may be followed by their levels.
template <class Forward = MultilevelRoiAlignPlan, class Options = MultilevelRoiAlignOptions>
Trial roi_align_trial(const Options& options, Tensors maps, const Tensors& boxes,
                      const TensorDesc& out) {
  const auto plan = [options, count = maps.size(), has_levels = boxes.size() == 2](
                        const Descs& at, Implementation how) {
    return Forward(std::span(at).first(count), at[count],
                   optional(at, has_levels ? count + 1 : at.size()), on(how, options), at.back());
  };
  maps.insert(maps.end(), boxes.begin(), boxes.end());
  return {plan, maps, {out}};
}

template <class Backward = MultilevelRoiAlignBackwardPlan,
          class Options = MultilevelRoiAlignOptions>
Trial roi_align_backward_trial(const Options& options, const TestTensor& grad_output, Tensors boxes,
                               const Descs& grad_maps, double reordering) {
  const auto plan = [options, count = grad_maps.size(), has_levels = boxes.size() == 2](
                        const Descs& at, Implementation how) {
    return Backward(at[0], at[1], optional(at, has_levels ? 2 : at.size()),
                    std::span(at).last(count), on(how, options));
  };
  boxes.insert(boxes.begin(), grad_output);
  return {plan, boxes, grad_maps, reordering};
}

inline Trial roi_align3d_trial(const RoiAlign3dOptions& options, const TestTensor& x,
                               const TestTensor& boxes, const TensorDesc& out) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return RoiAlign3dPlan(at[0], at[1], on(how, options), at[2]);
  };
  return {plan, {x, boxes}, {out}};
}

inline Trial roi_align3d_backward_trial(const RoiAlign3dOptions& options,
                                        const TestTensor& grad_output, const TestTensor& boxes,
                                        const TensorDesc& grad_input, double reordering) {
  const auto plan = [=](const Descs& at, Implementation how) {
    return RoiAlign3dBackwardPlan(at[0], at[1], at[2], on(how, options));
  };
  return {plan, {grad_output, boxes}, {grad_input}, reordering};
}

}  // namespace poolkit::test
