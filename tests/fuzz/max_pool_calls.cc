// Arbitrary calls of max pooling and its gradients.
#include <vector>

#include "core/arithmetic.h"
#include "fuzz/trial.h"

namespace poolkit::test {
namespace {

TensorDesc any_input(Choices& choices, int64_t spatial_rank, bool batched) {
  std::vector<int64_t> shape;
  if (batched) shape.push_back(choices.size(1, 2));
  shape.push_back(choices.size(1, 34));
  for (int64_t axis = 1; axis <= spatial_rank; ++axis) {
    shape.push_back(choices.size(2, axis == spatial_rank ? 35 : 6));
  }
  return choices.tensor(choices.floating(), Dims(shape));
}

MaxPoolOptions any_options(Choices& choices, int64_t rank) {
  const auto list = [&](int64_t least, int64_t most) {
    return choices.flag() ? Dims(choices.sizes(choices.flag() ? rank : 1, least, most)) : Dims{};
  };
  MaxPoolOptions options{.kernel_size = Dims(choices.sizes(rank, 1, 4)),
                         .stride = list(1, 4),
                         .padding = static_cast<Padding>(choices.pick({0, 0, 0, 1, 2, 3})),
                         .dilation = list(1, 2),
                         .ceil_mode = choices.flag()};
  if (options.padding == Padding::kExplicit || choices.rarely()) {
    options.pad_before = list(0, 4);
    options.pad_after = list(0, 4);
  }
  return options;
}

// Windows as large as the input are legal, but slow when there are many of them.
void limit_taps(const TensorDesc& x, const TensorDesc& pooled, const Dims& kernel_size) {
  int64_t taps = pooled.element_count();
  for (int i = 1; i <= kernel_size.size(); ++i) {
    taps =
        saturating_mul(taps, std::min(kernel_size[kernel_size.size() - i], x.shape[x.rank() - i]));
  }
  if (taps > 1 << 22) throw Trial::TooLarge{};
}

TensorDesc relaid(Choices& choices, const TensorDesc& desc) {
  return choices.flag() ? choices.tensor(desc.dtype, desc.shape) : desc;
}

void forward_and_backward(Trial& trial) {
  Choices& choices = trial.choices;
  const int64_t rank = choices.integer(1, 3);
  const TensorDesc x = any_input(choices, rank, choices.flag());
  MaxPoolOptions options = any_options(choices, rank);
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

void run_gradient(Trial& trial, const MaxPool3dGradPlan& plan, const TensorDesc& x,
                  const TensorDesc& pooled, const TensorDesc& grad_input) {
  const void* const input = trial.input(x);
  const void* const gradient = trial.input(pooled);
  void* const result = trial.result(grad_input);
  plan.run(input, gradient, result, trial.context(plan));
}

void gradient_from_input(Trial& trial) {
  Choices& choices = trial.choices;
  const TensorDesc x = any_input(choices, 3, choices.flag());
  const MaxPoolOptions options = any_options(choices, 3);
  const TensorDesc pooled = relaid(choices, MaxPoolPlan(x, options).output());
  const MaxPool3dGradPlan plan(x, pooled, options, relaid(choices, x));
  limit_taps(x, pooled, options.kernel_size);
  run_gradient(trial, plan, x, pooled, plan.output());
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
  const auto plan = cann::plan_max_pool3d_grad(x, pooled, pooled, attributes);
  run_gradient(trial, plan, x, pooled, TensorDesc::planar(x.dtype, x.shape));
}

}  // namespace

void call_max_pool_operator(Trial& trial) {
  trial.choices.pick({forward_and_backward, forward_and_backward, forward_and_backward,
                      gradient_from_input, specified_gradient})(trial);
}

}  // namespace poolkit::test
