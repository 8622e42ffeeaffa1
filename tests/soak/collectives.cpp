// Random collectives on a mesh of 2 x 2, whose replicas dawdle, throw, leave and disagree. Every result is checked.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <optional>
#include <random>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>
#include <weft/comm/nested/transport.hpp>
#include <weft/comm/threads/transport.hpp>

#include "soak/footprint.hpp"

namespace {

using namespace weft;
using Random = std::minstd_rand;

constexpr int replicas = 4;
const Topology mesh({2, 2});

int below(int end, Random& random) { return static_cast<int>(random() / 8 % end); }

/// Every replica draws the same one.
class Call {
 public:
  explicit Call(Random& random) : salt_(below(1000, random)), count_(below(below(8, random) == 0 ? 600 : 20, random)) {
    call_.operation = static_cast<Operation>(below(static_cast<int>(Operation::barrier) + 1, random));
    call_.axes = 1 + below(3, random);
    members_ = mesh.group_size(call_.axes);
    if (call_.operation == Operation::broadcast) call_.root = below(members_, random);
    if (call_.operation == Operation::permute) call_.route = Route::shift(below(members_, random));
    if (call_.operation == Operation::barrier) count_ = 0;
  }

  /// The buffers go as soon as it returns or throws, so a sanitizer sees a peer that still uses them.
  void perform(Communicator& link, int surplus) const {
    const int count = count_ + surplus;
    std::vector<std::int32_t> input(count * (reads_all_blocks(call_.operation) ? members_ : 1));
    std::vector<std::int32_t> output(count * (writes_all_blocks(call_.operation) ? members_ : 1), -1);
    for (int i = 0; i < std::ssize(input); ++i) input[i] = element(link.rank(), i);
    const Segment segment{input.data(), output.data(), count, DType::i32};
    Collective call = call_;
    call.segments = {&segment, 1};
    link.perform(call);
    for (int i = 0; i < std::ssize(output); ++i) ASSERT_EQ(output[i], expected(link.rank(), i)) << call.describe();
  }

 private:
  std::int32_t element(int rank, int i) const { return salt_ + 10'000 * (1 << rank) + i; }

  std::int32_t expected(int rank, int i) const {
    const int self = mesh.index_in_group(rank, call_.axes);
    const int at = i % count_ + (reads_all_blocks(call_.operation) ? self * count_ : 0);
    const auto from = [&](int member) { return element(mesh.group_member(rank, call_.axes, member), at); };
    if (writes_all_blocks(call_.operation)) return from(i / count_);
    if (call_.operation == Operation::broadcast) return from(call_.root);
    if (call_.operation == Operation::permute) return from(call_.route.source_of(self, members_));
    std::int32_t sum = 0;
    for (int member = 0; member < members_; ++member) sum += from(member);
    return sum;
  }

  int salt_;
  int count_;
  int members_;
  Collective call_;
};

enum class Fault { none, one_throws, all_throw, one_returns, one_differs };

/// One `run` of a transport: some good calls, and then one with a fault.
struct Run {
  Run(int longest, Random& random)
      : longest_delay(longest),
        seed(random()),
        good_calls(below(40, random)),
        fault(static_cast<Fault>(below(5, random))),
        culprit(below(replicas, random)) {}

  void operator()(Communicator& link, std::atomic<int>& completed) const {
    Random common(seed);
    Random own(seed + 1 + link.rank());
    for (int call = 0; call <= good_calls; ++call) {
      if (below(32, own) == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(below(longest_delay, own) >> below(8, own)));
      const bool errs = call == good_calls && (link.rank() == culprit || fault == Fault::all_throw);
      if (errs && (fault == Fault::one_throws || fault == Fault::all_throw)) throw std::domain_error("injected");
      if (errs && fault == Fault::one_returns) return;
      Call(common).perform(link, errs && fault == Fault::one_differs ? 1 : 0);
      if (link.rank() == 0) ++completed;
    }
  }

  std::string_view outcome() const {
    if (fault == Fault::one_returns) return "returned without calling it";
    if (fault == Fault::one_differs) return "replicas disagree";
    return fault == Fault::none ? "success" : "injected";
  }

  int longest_delay;  ///< In microseconds.
  Random::result_type seed;
  int good_calls;
  Fault fault;
  int culprit;
};

/// Until `target` collectives have completed. Each run must end as its fault says, unless it `may_time_out`.
void soak(auto& transport, int target, bool may_time_out = false) {
  Random random(1);
  std::atomic<int> completed = 0;
  int failures = 0;
  int timeouts = 0;
  std::optional<test::Footprint> early;  // Scratch memory grows until it has met the largest call.
  while (completed < target && !testing::Test::HasFailure()) {
    if (!early && completed >= target / 10) early.emplace();
    const Run run(may_time_out ? 50'000 : 3000, random);
    std::string outcome = "success";
    try {
      transport.run([&](int /*local*/, Communicator& link) { run(link, completed); });
    } catch (const std::exception& error) {
      outcome = error.what();
      ++failures;
    }
    const bool timed_out = may_time_out && outcome.find("timed out") != outcome.npos;
    timeouts += timed_out ? 1 : 0;
    ASSERT_TRUE(timed_out || outcome.find(run.outcome()) != outcome.npos) << outcome << ", not " << run.outcome();
  }
  std::cout << completed << " collectives, and " << failures << " failed runs, of which " << timeouts << " timed out\n";
  EXPECT_EQ(timeouts > 0, may_time_out);
  if (early) test::expect_no_growth(*early);
}

TEST(Collectives, OnThreads) {
  Threads transport(mesh);
  soak(transport, 100'000);
}

/// Delays fall on both sides of the deadline, so latecomers race with those that call a meeting off.
TEST(Collectives, OnImpatientThreads) {
  Threads transport(mesh, {.timeout = std::chrono::milliseconds(1)});
  soak(transport, 10'000, true);
}

/// Stands in for MPI, which ThreadSanitizer cannot follow.
struct TwoProcesses : Threads {
  using Threads::Threads;
  static int available_replicas(const ThreadsOptions& /*options*/) { return 2; }
};

TEST(Collectives, OnNestedThreads) {
  Nested<Threads, TwoProcesses> transport(mesh);
  soak(transport, 100'000);
}

}  // namespace
