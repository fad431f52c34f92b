// A call neither depends on its caller's floating-point state nor disturbs it.
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <functional>
#include <vector>

#include "support/calls.h"
#include "support/harness.h"
#include "support/random.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace poolkit::test {
namespace {

// Rounds upwards, flushes subnormals and traps. Threads that it starts inherit all that.
void with_hostile_state(const std::function<void()>& body) {
  std::fenv_t before;
  std::feholdexcept(&before);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  const unsigned state = _mm_getcsr();
#endif
  body();
#ifdef __x86_64__
  EXPECT_EQ(_mm_getcsr(), state);
#endif
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetenv(&before);
}

void on_hostile_threads(const Trial& trial, const Report& report) {
  const Tensors results(trial.results.begin(), trial.results.end());
  std::vector<const void*> addresses;
  for (const TestTensor& tensor : trial.inputs) addresses.push_back(tensor.data());
  for (const TestTensor& tensor : results) addresses.push_back(tensor.data());
  // Unlike thread_executor(), which starts threads under the call's own state.
  const auto launch = [](void* /*context*/, int count, Executor::Work work, void* argument) {
    for (int slot = 0; slot < count; ++slot) with_hostile_state([&] { work(argument, slot); });
  };
  for_each_target(
      [&] {
        for (const int slots : {1, 3}) {
          with_hostile_state([&] {
            const Plan plan = trial.plan(trial.operands(), Implementation::kTuned);
            plan.execute(addresses, Workspace(plan, {.slots = slots, .launch = launch}));
          });
          report(simd_target(), results);
        }
      },
      /*with_reference=*/trial.reordering == 0);
}

TEST(Arithmetic, IsStandardWhateverTheCallersIs) {
  Random random(1);
  const TensorDesc map = describe(DType::kFloat32, {1, 16, 64, 64});
  const TensorDesc halved = describe(DType::kFloat32, {1, 16, 32, 32});
  const TestTensor box(DType::kFloat32, {1, 5}, {0, 0.3, 1.7, 200.1, 170.9});
  const MultilevelRoiAlignOptions sampling{{32, 32}, {0.3}};
  for (const TestTensor& x :
       {filled(map.shape, 1e-40), random.tensor(map), random.tensor(map, Contents::kSpecials)}) {
    check(max_pool_trial({.kernel_size = {2, 2}}, x, {halved}), on_hostile_threads);
    check(max_pool_trial({.kernel_size = {33, 33}, .stride = {1}}, x, {halved}),
          on_hostile_threads);
    check(roi_align_trial(sampling, {x}, {box}, halved), on_hostile_threads);
    check(roi_pool_trial({{32, 32}, 0.3}, x, box, {halved}), on_hostile_threads);
  }
  check(roi_align_backward_trial(sampling, random.tensor(halved), {box}, {map}, 0x1p-18),
        on_hostile_threads);
}

TEST(Arithmetic, ABadNumberIsRefusedAndNotTrapped) {
  const TestTensor x = ramp({1, 1, 4, 4});
  const TestTensor box(DType::kFloat32, {1, 5}, {0, 0, 0, NAN, 1});
  const TensorDesc maps[] = {x.desc(), x.desc()};
  with_hostile_state([&] {
    EXPECT_TRUE(refuses([&] { roi_align(x, box, {{1, 1}}); }, {"row 0"}));
    EXPECT_TRUE(refuses([&] { roi_pool(x, box, {{1, 1}, NAN}); }, {"spatial_scale"}));
    EXPECT_TRUE(refuses(
        [&] {
          MultilevelRoiAlignPlan(
              maps, box.desc(), {},
              {.output_size = {1, 1}, .spatial_scales = {0.3, 0.1}, .canonical_size = NAN});
        },
        {"canonical_size"}));
  });
}

}  // namespace
}  // namespace poolkit::test
