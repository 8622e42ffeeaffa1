// When a waiting thread yields its core, on a clock that the tests move.
#include "weft/runtime/yield.hpp"

#include <gtest/gtest.h>

#include <chrono>

namespace {

using namespace std::chrono_literals;
using weft::detail::YieldBackoff;

struct Yielding : testing::Test {
  /// Yields for `duration`, and returns how long it then was until the next yield was allowed.
  std::chrono::microseconds pause_after(std::chrono::microseconds duration) {
    backoff.record(now, now + duration);
    now += duration;
    auto pause = 0us;
    while (!backoff.allows(now + pause)) pause += 100us;
    now += pause;
    return pause;
  }

  YieldBackoff backoff;
  YieldBackoff::Clock::time_point now{1h};
};

TEST_F(Yielding, GoesOnWhileTheCoreComesStraightBack) {
  for (int i = 0; i < 100; ++i) EXPECT_EQ(pause_after(50us), 0ms);
}

TEST_F(Yielding, AllButStopsBesideABusyProcess) {
  for (const auto expected : {1ms, 4ms, 16ms, 64ms, 256ms, 256ms}) EXPECT_EQ(pause_after(3ms), expected);
}

TEST_F(Yielding, ForgetsABusyProcessThatHasGone) {
  for (int i = 0; i < 5; ++i) pause_after(3ms);
  now += 1s;
  EXPECT_EQ(pause_after(3ms), 1ms);
}

TEST_F(Yielding, ResumesSoonAfterTheProcessWasSuspended) { EXPECT_EQ(pause_after(10min), 1ms); }

}  // namespace
