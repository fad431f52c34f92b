// Arbitrary calls of averages, adaptive pooling and unpooling, and of their gradients.
#include "fuzz/trial.h"
#include "fuzz/windows.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

// Indices are mostly within `cells` and often equal. Now and then some are just outside.
void run_on_indices(Trial& trial, const Plan& plan, int64_t cells) {
  Random random(trial.choices.integer(0, 255));
  const int64_t beyond = trial.choices.integer(0, 7) / 7;
  trial.run(plan, [&] { return static_cast<double>(random.integer(-beyond, cells - 1 + beyond)); });
}

int64_t plane_of(const TensorDesc& desc, int rank) {
  int64_t cells = 1;
  for (int i = 1; i <= rank; ++i) cells = saturating_mul(cells, desc.shape[desc.rank() - i]);
  return std::clamp<int64_t>(cells, 1, 1 << 20);
}

TensorDesc any_indices(Choices& choices, const TensorDesc& pooled) {
  return choices.tensor(choices.pick({DType::kInt64, DType::kInt32}), pooled.shape);
}

void average(Trial& trial, const TensorDesc& x, int rank) {
  Choices& choices = trial.choices;
  auto options = any_windows<AvgPoolOptions>(choices, rank, choices.pick({4, 4, 20}));
  options.count_include_pad = choices.flag();
  if (choices.flag()) options.divisor_override = choices.size(-2, 9);
  const TensorDesc pooled = relaid(choices, AvgPoolPlan(x, options).output());
  const Plan plan = choices.flag() ? Plan(AvgPoolPlan(x, options, pooled))
                                   : AvgPoolBackwardPlan(pooled, x, options);
  limit_taps(x, pooled, options.kernel_size);
  trial.run(plan);
}

AdaptivePoolOptions any_bins(Choices& choices, int rank) {
  Dims size(choices.sizes(rank, 1, choices.pick({1, 3, 12})));
  if (!size.empty() && choices.integer(0, 7) == 7) size[0] = kKeepAxis;
  return {.output_size = size};
}

void adaptive_average(Trial& trial, const TensorDesc& x, int rank) {
  const AdaptivePoolOptions options = any_bins(trial.choices, rank);
  const TensorDesc pooled = relaid(trial.choices, AdaptiveAvgPoolPlan(x, options).output());
  trial.run(trial.choices.flag() ? Plan(AdaptiveAvgPoolPlan(x, options, pooled))
                                 : AdaptiveAvgPoolBackwardPlan(pooled, x, options));
}

void adaptive_maximum(Trial& trial, const TensorDesc& x, int rank) {
  Choices& choices = trial.choices;
  AdaptivePoolOptions options = any_bins(choices, rank);
  const TensorDesc pooled = relaid(choices, AdaptiveMaxPoolPlan(x, options).output());
  options.return_indices = choices.flag();
  if (!options.return_indices) return trial.run(AdaptiveMaxPoolPlan(x, options, pooled));
  const TensorDesc indices = any_indices(choices, pooled);
  if (choices.flag()) return trial.run(AdaptiveMaxPoolPlan(x, options, pooled, indices));
  const AdaptiveMaxPoolBackwardPlan plan(pooled, indices, x, options);
  run_on_indices(trial, plan, plane_of(x, options.output_size.size()));
}

void unpool(Trial& trial, const TensorDesc& x, int rank) {
  Choices& choices = trial.choices;
  const auto windows = any_windows<MaxPoolOptions>(choices, rank, 3);
  MaxUnpoolOptions options{windows.kernel_size, windows.stride, windows.pad_before};
  if (choices.flag()) options.output_size = Dims(choices.sizes(rank, 1, 12));
  const TensorDesc indices = any_indices(choices, x);
  const TensorDesc whole = relaid(choices, MaxUnpoolPlan(x, indices, options).output());
  const Plan plan = choices.flag() ? Plan(MaxUnpoolPlan(x, indices, options, whole))
                                   : MaxUnpoolBackwardPlan(whole, indices, options, x);
  run_on_indices(trial, plan, plane_of(whole, options.kernel_size.size()));
}

}  // namespace

void call_span_operator(Trial& trial) {
  Choices& choices = trial.choices;
  const auto rank = static_cast<int>(choices.integer(1, 3));
  const TensorDesc x = any_input(choices, rank, choices.flag());
  choices.pick({average, average, adaptive_average, adaptive_maximum, unpool})(trial, x, rank);
}

}  // namespace poolkit::test
