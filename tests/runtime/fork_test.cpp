// A child that `fork` makes has none of its parent's threads, and must not wait for them.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>

#include "support/errors.hpp"
#include "support/numbered.hpp"
#include "weft/comm/threads/transport.hpp"
#include "weft/strategy/strategy.hpp"
#include "weft/tensor/creation.hpp"

namespace {

using namespace weft;

/// The status of a child that calls `work` and then `exit`. One that hangs is ended by an alarm.
int status_of_child(const auto& work) {
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // The idle threads go to sleep.
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    std::exit(work() ? 0 : 1);  // NOLINT(concurrency-mt-unsafe): what is tested
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

bool large_kernel_works() {
  const Tensor<float, 1 << 22> x = full<float, 1 << 22>(1);
  const Tensor y = x + x;
  return y(0) == 2 && y((1 << 22) - 1) == 2;
}

TEST(Fork, AChildRunsLargeKernelsOrJustExits) {
  ASSERT_TRUE(large_kernel_works());
  EXPECT_EQ(status_of_child([] { return true; }), 0);
  EXPECT_EQ(status_of_child([] { return large_kernel_works() && status_of_child(large_kernel_works) == 0; }), 0);
  EXPECT_TRUE(large_kernel_works());
}

TEST(Fork, AChildRunsOrDestroysItsParentsStrategy) {
  auto strategy = std::make_unique<Strategy<Cpu, Threads>>(3);
  const auto sums_ranks = [&] {
    return strategy->reduce<Sum>(strategy->distribute_values([](int rank) { return Tensor<int>(rank); })).item() == 3;
  };
  const auto destroys = [&] {
    strategy.reset();
    return true;
  };
  ASSERT_TRUE(sums_ranks());
  EXPECT_EQ(status_of_child(destroys), 0);
  EXPECT_EQ(status_of_child([&] { return sums_ranks() && destroys(); }), 0);
  EXPECT_TRUE(sums_ranks());
}

TEST(Fork, AChildIsToldThatItsParentsPrefetchingCannotGoOn) {
  using namespace test::numbered;
  Strategy<Cpu, Threads> strategy(1);
  std::optional batches = strategy.distribute<Batch>(Dataset{{100}}, {.prefetch = 2});
  const auto in_child = [&] {
    test::expect_error([&] { (*batches)[0]; }, {"after fork"});
    batches.reset();
    return !HasFailure();
  };
  EXPECT_EQ(status_of_child(in_child), 0);
}

}  // namespace
