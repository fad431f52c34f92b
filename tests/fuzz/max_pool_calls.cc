// Arbitrary calls of max pooling and its gradients.
#include <vector>

#include "fuzz/trial.h"
#include "fuzz/windows.h"

namespace poolkit::test {
namespace {

void forward_and_backward(Trial& trial) {
  Choices& choices = trial.choices;
  const int64_t rank = choices.integer(1, 3);
  const TensorDesc x = any_input(choices, rank, choices.flag());
  auto options = any_windows<MaxPoolOptions>(choices, rank);
  options.indices = static_cast<IndexKind>(choices.pick({0, 0, 1, 2, 3, 4}));
  const MaxPoolPlan dense(x, options);
  const TensorDesc pooled = relaid(choices, dense.output());
  std::optional<TensorDesc> indices = dense.indices();
  if (indices) indices = relaid(choices, *indices);
  const MaxPoolPlan plan(x, options, pooled, indices);
  limit_taps(x, pooled, options.kernel_size);

  std::optional<MaxPoolBackwardPlan> backward;
  const bool has_gradient =
      options.indices == IndexKind::kPlane || options.indices == IndexKind::kWindow;
  if (has_gradient) backward.emplace(pooled, *indices, relaid(choices, x), options);
  const void* const input = trial.input(x);
  void* const out = trial.result(pooled);
  void* const places = indices ? trial.result(*indices) : nullptr;
  plan.run(input, out, places, trial.context(plan));
  if (!backward) return;
  const void* const gradient = trial.input(pooled);
  void* const grad_input = trial.result(backward->output());
  backward->run(gradient, places, grad_input, trial.context(*backward));
}

void gradient_from_input(Trial& trial) {
  Choices& choices = trial.choices;
  const TensorDesc x = any_input(choices, 3, choices.flag());
  const auto options = any_windows<MaxPoolOptions>(choices, 3);
  const TensorDesc pooled = relaid(choices, MaxPoolPlan(x, options).output());
  const MaxPool3dGradPlan plan(x, pooled, options, relaid(choices, x));
  limit_taps(x, pooled, options.kernel_size);
  trial.run(plan);
}

// The result's shape is a guess, which is right when the stride is 1 and the padding is SAME.
void specified_gradient(Trial& trial) {
  Choices& choices = trial.choices;
  const TensorDesc x = any_input(choices, 3, true);
  const bool channels_last = choices.flag();
  const auto window = [&](int64_t most) {
    std::vector<int64_t> list = choices.sizes(3, 1, most);
    list.insert(channels_last ? list.end() : list.begin(), choices.size(1, 1));
    list.insert(list.begin(), 1);
    return list;
  };
  const cann::MaxPool3dGradAttributes attributes{
      window(3), window(1), choices.pick<const char*>({"SAME", "SAME", "VALID", "CALCULATED"}),
      choices.sizes(6, 0, 1), channels_last ? "NDHWC" : "NCDHW"};
  const TensorDesc pooled = choices.tensor(x.dtype, x.shape);
  trial.run(cann::plan_max_pool3d_grad(x, pooled, pooled, attributes));
}

}  // namespace

void call_max_pool_operator(Trial& trial) {
  trial.choices.pick({forward_and_backward, forward_and_backward, forward_and_backward,
                      gradient_from_input, specified_gradient})(trial);
}

}  // namespace poolkit::test
