#include "support/trial.h"

#include <cmath>

#include "support/harness.h"

namespace poolkit::test {
namespace {

Tensors results_of(const Trial& trial, const Plan& plan, const RunContext& context) {
  const Tensors results(trial.results.begin(), trial.results.end());
  std::vector<const void*> addresses;
  for (const Tensors* tensors : {&trial.inputs, &results}) {
    for (const TestTensor& tensor : *tensors) addresses.push_back(tensor.data());
  }
  plan.execute(addresses, context);
  return results;
}

// The sums of a gradient before they are rounded to its type, with change() applied to its source.
Tensors unrounded_sums(Trial trial, double (*change)(double)) {
  const TensorDesc source = trial.inputs[0].desc();
  const DType wide = source.dtype == DType::kFloat64 ? source.dtype : DType::kFloat32;
  std::vector<double> values = trial.inputs[0].values();
  for (double& value : values) value = change(value);
  trial.inputs[0] = {wide, source.shape, values};
  for (TensorDesc& result : trial.results) result.dtype = wide;
  return reference_results(trial);
}

testing::AssertionResult within_rounding(const TestTensor& actual, const TestTensor& sums,
                                         const TestTensor& magnitudes, double reordering) {
  using enum DType;
  const DType dtype = actual.desc().dtype;
  const double of_terms = reordering * (dtype == kFloat64 ? 0x1p-29 : 1);
  const double of_sum = dtype == kFloat16 ? 0x1p-11 : dtype == kBFloat16 ? 0x1p-8 : 0;
  const double subnormal = dtype == kFloat16 ? 0x1p-25 : 0;
  const auto got = actual.values(), wanted = sums.values(), sizes = magnitudes.values();
  for (size_t i = 0; i < got.size(); ++i) {
    const double bound = of_terms * std::abs(sizes[i]) + of_sum * std::abs(wanted[i]) + subnormal;
    if (std::isfinite(wanted[i]) ? std::abs(got[i] - wanted[i]) <= bound : !std::isfinite(got[i])) {
      continue;
    }
    return testing::AssertionFailure() << "element " << i << " of " << actual.desc() << " is "
                                       << got[i] << ", not within " << bound << " of " << wanted[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace

Descs Trial::operands() const {
  Descs descs;
  for (const TestTensor& input : inputs) descs.push_back(input.desc());
  descs.insert(descs.end(), results.begin(), results.end());
  return descs;
}

std::optional<TensorDesc> optional(const Descs& operands, size_t i) {
  return i < operands.size() ? std::optional(operands[i]) : std::nullopt;
}

void on_cpus(const Trial& trial, const Report& report) {
  for_each_target([&] {
    const Plan plan = trial.plan(trial.operands(), Implementation::kTuned);
    ASSERT_TRUE(plan.kernel_name() != "reference" || trial.may_fall_to_reference);
    for (const int threads : kThreadCounts) {
      SCOPED_TRACE(testing::Message() << threads << " threads");
      report(plan.kernel_name(), results_of(trial, plan, TestContext(plan, threads)));
    }
  });
}

Tensors reference_results(const Trial& trial) {
  return results_of(trial, trial.plan(trial.operands(), Implementation::kReference), {});
}

std::string check(const Trial& trial, const Hardware& hardware) {
  return check_as(trial, trial, hardware);
}

std::string check_as(const Trial& legal, const Trial& trial, const Hardware& hardware,
                     const std::function<void(Tensors&)>& amend) {
  // A reordered sum is held to rounding once, and from then on to its own first values.
  Tensors expected = trial.reordering == 0 ? reference_results(legal) : Tensors{};
  if (amend) amend(expected);
  std::string last_kernel;
  hardware(trial, [&](std::string_view kernel, const Tensors& results) {
    last_kernel = kernel;
    SCOPED_TRACE(testing::Message() << kernel << " on " << trial.inputs[0].desc());
    if (expected.empty()) {
      const Tensors sums = unrounded_sums(legal, [](double value) { return value; });
      const Tensors sizes = unrounded_sums(legal, [](double value) { return std::abs(value); });
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(within_rounding(results[i], sums[i], sizes[i], trial.reordering));
      }
      expected = results;
    }
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(same_values(results[i], expected[i]));
  });
  return last_kernel;
}

}  // namespace poolkit::test
