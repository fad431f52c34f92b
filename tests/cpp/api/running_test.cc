// Running a plan: workspaces, executors, many callers, forked children and the choice of target.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "support/harness.h"
#include "support/random.h"

namespace poolkit::test {
namespace {

// Large enough to be spread over several threads.
struct Running : testing::Test {
  TestTensor x = Random(4).tensor(describe(DType::kFloat32, {2, 72, 40, 40}));
  TestTensor boxes{DType::kFloat32, {3, 5}, {0, 1, 2, 38, 39, 1, 0, 0, 40, 40, 0, 5, 5, 30, 35}};
  RoiAlignOptions options{.output_size = {14, 14}};
  RoiAlignPlan plan{x.desc(), boxes.desc(), options};

  TestTensor pooled(const RunContext& context) const {
    TestTensor out(plan.output());
    plan.run(x.data(), boxes.data(), out.data(), context);
    return out;
  }
  TestTensor pooled_serially() const { return pooled(Workspace(plan, Executor{})); }
};

TEST_F(Running, AnyPlanListsItsOperandsAndExecutesOnThem) {
  const std::vector<Plan::Operand> operands = plan.operands();
  ASSERT_EQ(operands.size(), 3U);
  EXPECT_TRUE(operands[1].name == "boxes" && operands[1].desc == boxes.desc());
  EXPECT_TRUE(!operands[1].is_result && operands[2].is_result);
  std::vector<const void*> addresses{x.data(), boxes.data()};
  EXPECT_TRUE(
      refuses([&] { plan.execute(addresses, Workspace(plan)); }, {"addresses is 2", "be 3"}));
  const TestTensor out(operands[2].desc);
  addresses.push_back(out.data());
  plan.execute(addresses, Workspace(plan));
  EXPECT_TRUE(same_values(out, pooled_serially()));
}

TEST_F(Running, ManyCallersShareOnePlan) {
  const MaxPoolPlan windows(x.desc(), {.kernel_size = {3, 3}, .stride = {2}});
  const auto maxima = [&](int threads) {
    TestTensor out(windows.output());
    windows.run(x.data(), out.data(), nullptr, TestContext(windows, threads));
    return out;
  };
  const TestTensor expected_bins = pooled_serially();
  const TestTensor expected_maxima = maxima(1);
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 8; ++threads) {
    callers.emplace_back([&, threads] {
      EXPECT_TRUE(same_values(pooled(TestContext(plan, threads)), expected_bins));
      EXPECT_TRUE(same_values(maxima(threads), expected_maxima));
    });
  }
}

TEST_F(Running, AnExecutorMayRunItsSlotsInTurn) {
  const auto backwards = [](void* /*context*/, int count, Executor::Work work, void* argument) {
    EXPECT_TRUE(count > 1 && count <= 3);
    for (int slot = count - 1; slot >= 0; --slot) work(argument, slot);
  };
  EXPECT_TRUE(same_values(pooled(Workspace(plan, {3, backwards})), pooled_serially()));
  EXPECT_TRUE(same_values(pooled(Workspace(plan, {.slots = 3})), pooled_serially()));
}

TEST_F(Running, AWorkspaceMayHaveAnyAlignment) {
  const GuardedBytes memory(plan.workspace_size({}) + 1);
  EXPECT_TRUE(same_values(pooled({memory.bytes().subspan(1)}), pooled_serially()));
}

TEST_F(Running, ABadContextIsRefused) {
  const TestTensor out(plan.output());
  const auto refuses_context = [&](const RunContext& context, std::string_view message) {
    return refuses([&] { plan.run(x.data(), boxes.data(), out.data(), context); }, {message});
  };
  EXPECT_TRUE(refuses_context({{}, {.slots = 0}}, "executor.slots is 0, but must be from 1 to"));
  EXPECT_TRUE(refuses_context({{}, {.slots = kMaxThreads + 1}}, "executor.slots is 1025, but"));
  // The reference needs no workspace, so it can be neither short nor in the way.
  if (const size_t size = plan.workspace_size({}); plan.kernel_name() != "reference") {
    const GuardedBytes memory(size - 1);
    EXPECT_TRUE(refuses_context({memory.bytes()}, "but must be at least " + std::to_string(size)));
    EXPECT_TRUE(
        refuses_context({{static_cast<std::byte*>(x.data()), size}}, "workspace overlaps x"));
  }
  EXPECT_TRUE(out.is_untouched());
}

TEST_F(Running, APlanKeepsTheTargetItWasMadeFor) {
  const std::string_view kernel = plan.kernel_name();
  const auto check = [&] {
    const std::string_view target = simd_target();
    const std::string_view chosen = RoiAlignPlan(x.desc(), boxes.desc(), options).kernel_name();
    EXPECT_EQ(chosen.substr(0, chosen.find('/')), target == "none" ? "reference" : target);
    EXPECT_EQ(plan.kernel_name(), kernel);
  };
  for_each_target(check, /*with_reference=*/true);
  EXPECT_TRUE(refuses([] { set_simd_target("mmx"); }, {"name is \"mmx\"", "one of", "none"}));

  options.implementation = Implementation::kReference;
  EXPECT_EQ(RoiAlignPlan(x.desc(), boxes.desc(), options).kernel_name(), "reference");
}

// ThreadSanitizer cannot see OpenMP's synchronisation, so its run leaves this suite out.
struct OpenMp : Running {
  int original_threads = get_num_threads();

  OpenMp() { set_num_threads(3); }
  ~OpenMp() override { set_num_threads(original_threads); }
};

TEST_F(OpenMp, TheThreadCountIsSetAndChecked) {
  EXPECT_TRUE(refuses([] { set_num_threads(0); }, {"count is 0, but must be from 1 to 1024"}));
  EXPECT_TRUE(refuses([] { set_num_threads(kMaxThreads + 1); }, {"count is 1025"}));
  EXPECT_EQ(default_executor().slots, 3);
  EXPECT_TRUE(same_values(pooled(Workspace(plan)), pooled_serially()));
}

TEST_F(OpenMp, AForkedChildRunsOnOneThreadInsteadOfHanging) {
  const Workspace made_before_the_fork(plan);
  const TestTensor expected = pooled(made_before_the_fork);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);  // Turns a hang into a failure.
    _exit(get_num_threads() == 1 && same_values(pooled(made_before_the_fork), expected) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(get_num_threads(), 3);
}

}  // namespace
}  // namespace poolkit::test
