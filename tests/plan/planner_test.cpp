// The compiler as ordinary run-time code: thousands of random graphs must mean the same before and after it.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "plan/random_program.hpp"

namespace {

using namespace weft;
using namespace weft::detail;
using planning::Array;
using planning::RandomProgram;

/// Each element may be off by `1e-9 * (1 + its magnitude)`, and by `slack`.
testing::AssertionResult agree(const std::vector<Array>& actual, const std::vector<Array>& expected, double slack = 0) {
  for (std::size_t binding = 0; binding < actual.size(); ++binding) {
    for (std::size_t i = 0; i < actual[binding].size(); ++i) {
      const double x = actual[binding][i];
      const double y = expected[binding][i];
      if (!(std::abs(x - y) <= 1e-9 * (1 + std::abs(y)) + slack))
        return testing::AssertionFailure()
               << "element " << i << " of binding " << binding << " is " << x << ", not " << y;
    }
  }
  return testing::AssertionSuccess();
}

bool has_kernel(const Plan& plan, bool (*chosen)(const Kernel&)) { return std::ranges::any_of(plan.kernels, chosen); }

/// The tolerance is there because a compiler may fuse a multiplication with an addition in only one of the
/// interpreters.
TEST(Planner, RandomGraphsKeepTheirMeaning) {
  int with_loops = 0;
  int with_writes_in_place = 0;
  for (int seed = 0; seed < 10000; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed, false);
    double largest = 0;
    const std::vector<Array> expected = program.evaluate(largest);
    const Plan plan = make_plan(program.traced, Target::cpu);
    std::vector<Array> actual = program.bindings;
    planning::PlanInterpreter run(plan, actual, seed % 2 == 0);
    run.run();
    ASSERT_TRUE(agree(actual, expected));
    if (!run.before_last_check.empty()) {
      ASSERT_TRUE(std::equal(program.bindings.begin(), program.bindings.begin() + RandomProgram::arguments,
                             run.before_last_check.begin()))
          << "an argument changed before the last check";
    }
    with_loops += has_kernel(plan, [](const Kernel& kernel) { return kernel.iterations > 1; });
    with_writes_in_place += has_kernel(plan, [](const Kernel& kernel) {
      return kernel.operation == Registered<Scatter>::id && unpack<Scatter>(kernel.attributes).has_table;
    });
  }
  EXPECT_GT(with_loops, 2000);
  EXPECT_GT(with_writes_in_place, 2000);
}

/// Their gradients add the same terms in another order, so the error follows the largest term.
TEST(Planner, RandomLoopsAndCallsMeanWhatTheirBodiesDoWhenRepeated) {
  for (int seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    double largest = 0;
    const std::vector<Array> actual = RandomProgram(seed, false).evaluate(largest);
    const std::vector<Array> expected = RandomProgram(seed, true).evaluate(largest);
    ASSERT_TRUE(agree(actual, expected, 1e-14 * largest));
  }
}

}  // namespace
