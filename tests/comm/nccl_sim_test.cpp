// The `Nccl` transport under faults that only a simulator can bring about.
#include <chrono>
#include <deque>
#include <optional>
#include <simulator.hpp>
#include <stdexcept>

#include "nccl_fixture.hpp"

namespace test::nccl {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::StartsWith;

/// A captured sum on each replica, which outlives a run as a back end's graphs do.
class Graphs {
 public:
  explicit Graphs(Nccl& transport) : transport_(transport), replicas_(transport.local_replicas()) {
    on_each(transport, [&](DeviceCommunicator& link) { replicas_[link.rank()].emplace(link); });
  }

  void run() {
    on_each(transport_, [&](DeviceCommunicator& link) { run_on(link); });
  }
  void run_on(DeviceCommunicator& link) { replicas_[link.rank()]->sum.run(); }

  auto alive() const {
    return std::ranges::count_if(replicas_, [](const auto& replica) { return replica->sum.has_graph(); });
  }

 private:
  struct Replica {
    explicit Replica(DeviceCommunicator& link) : sum(link, x.in_place()) {}
    OnGpu<float> x{{1}};
    CapturedSum sum;
  };

  Nccl& transport_;
  std::deque<std::optional<Replica>> replicas_;
};

TEST(Setup, NamesWhatIsMissing) {
  EXPECT_THAT(error_of([] { Nccl(line_of(2), {.devices = {1, 1}}); }), HasSubstr("names GPU 1 more than once"));
  EXPECT_THAT(error_of([] { Nccl(line_of(1), {.timeout = 0s}); }), HasSubstr("timeout must be positive"));
  EXPECT_THAT(error_of([] { Nccl(line_of(1), {.chunk_bytes = 0}); }), HasSubstr("chunk_bytes must be positive"));
  simulator::configure({.devices = 0});
  EXPECT_THAT(error_of([] { Nccl{line_of(1)}; }), StartsWith("weft: there is no GPU"));
  simulator::configure({.driver = false});
  EXPECT_THAT(error_of([] { Nccl{line_of(1)}; }), StartsWith("weft: there is no NVIDIA driver"));
}

TEST(Setup, OffersAReplicaForEachGpu) {
  EXPECT_EQ(Nccl::available_replicas(), 4);
  EXPECT_EQ(Nccl::available_replicas({.devices = {3, 1}}), 2);
}

TEST(Traffic, SmallSegmentsTravelAsOneArrayForEachType) {
  Nccl transport(line_of(2));
  on_each(transport, [](DeviceCommunicator& link) {
    std::vector<float> floats(50, 1.f);
    std::vector<int> integers(3, 2);
    std::vector<Segment> segments{in_place(integers)};
    for (float& x : floats) segments.push_back({&x, &x, 1, DType::f32});
    link.perform({segments, Reduction::sum, 1});
    EXPECT_THAT(floats, Each(2.f));
  });
  EXPECT_EQ(simulator::counters().collectives, 2 * 2);
}

TEST(Traffic, ARepeatedCollectiveAllocatesNothing) {
  Nccl transport(line_of(2));
  expect_usable(transport);
  const std::size_t before = simulator::counters().allocations;
  expect_usable(transport);
  EXPECT_EQ(simulator::counters().allocations, before);
}

TEST(Traffic, ACollectiveLargerThanTheGpusPassesInChunks) {
  Nccl transport(line_of(2), {.chunk_bytes = 4096});
  simulator::configure({.memory_bytes = 4096});
  on_each(transport, [](DeviceCommunicator& link) {
    std::vector<int> values(20'000, link.rank() + 5);
    const Segment segment = in_place(values);
    link.perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast, 1});
    EXPECT_THAT(values, Each(6));
  });
}

TEST(Fault, OfTheNetworkIsReportedAndWritesNothing) {
  for (const int victim : {0, 2}) {
    Nccl transport(line_of(3));
    expect_usable(transport);
    simulator::inject_nccl_error(victim, ncclRemoteError);
    std::vector<int> values{1, 1, 1};
    const auto job = [&](DeviceCommunicator& link) {
      const Segment segment{&values[link.rank()], &values[link.rank()], 1, DType::i32};
      link.perform({{&segment, 1}, Reduction::sum, 1});
    };
    EXPECT_THAT(error_of([&] { on_each(transport, job); }),
                AllOf(StartsWith(detail::text("weft: NCCL failed on replica ", victim)), HasSubstr("a peer failed")));
    EXPECT_THAT(values, Each(1));
    expect_usable(transport);
  }
}

TEST(Fault, DuringAReplayDropsEveryGraph) {
  Nccl transport(line_of(3));
  Graphs graphs(transport);
  graphs.run();
  EXPECT_EQ(graphs.alive(), 3);
  simulator::inject_nccl_error(1, ncclSystemError);
  EXPECT_THAT(error_of([&] { graphs.run(); }), HasSubstr("replica 1 while running a collective: system error"));
  EXPECT_EQ(graphs.alive(), 0);
  graphs.run();
  expect_usable(transport);
}

TEST(Fault, DuringACaptureIsAbortedAfterIt) {
  Nccl transport(line_of(2));
  expect_usable(transport);
  Graphs graphs(transport);
  simulator::inject_nccl_error(1, ncclSystemError);
  EXPECT_THAT(error_of([&] { graphs.run(); }), HasSubstr("replica 1 while starting a collective"));
  graphs.run();
}

TEST(Fault, ReachesAReplicaThatHadAlreadyReturned) {
  Nccl transport(line_of(2));
  Graphs graphs(transport);
  graphs.run();
  simulator::inject_nccl_error(0, ncclSystemError);
  const auto job = [](DeviceCommunicator& link) {
    if (link.rank() == 0) finish(link);
  };
  EXPECT_THAT(error_of([&] { on_each(transport, job); }), HasSubstr("system error"));
  EXPECT_EQ(graphs.alive(), 0);
  graphs.run();
}

TEST(Fault, ThatAJobCatchesFailsItsLaterCollectives) {
  Nccl transport(line_of(2));
  expect_usable(transport);
  simulator::inject_nccl_error(1, ncclSystemError);
  on_each(transport, [](DeviceCommunicator& link) {
    for (int i = 0; i < 2; ++i) EXPECT_THAT(error_of([&] { reduced<int>(link, {1}); }), HasSubstr("system error"));
  });
  expect_usable(transport);
}

TEST(Fault, OfMemoryNamesTheBytes) {
  Nccl transport(line_of(2));
  simulator::configure({.memory_bytes = 1024});
  EXPECT_THAT(error_of([&] { on_each(transport, [](auto& link) { reduced(link, std::vector<float>(1024)); }); }),
              AllOf(HasSubstr("out of memory"), HasSubstr("4096 bytes")));
  simulator::configure({});
  expect_usable(transport);
}

TEST(Fault, AfterAFinishedStepLeavesThePeersAlone) {
  Nccl transport(line_of(2));
  Graphs graphs(transport);
  const auto job = [&](DeviceCommunicator& link) {
    graphs.run_on(link);
    if (link.rank() == 1) throw std::out_of_range("mine");
  };
  EXPECT_THROW(on_each(transport, job), std::out_of_range);
  EXPECT_EQ(graphs.alive(), 2);
}

TEST(Misuse, IsRefused) {
  Nccl transport(line_of(2));
  const auto unannounced = [](DeviceCommunicator& link) { link.enqueue({{}, Reduction::sum, 1}); };
  EXPECT_THAT(error_of([&] { on_each(transport, unannounced); }), HasSubstr("had not agreed on"));
  const auto halves = [](DeviceCommunicator& link) { step(link, OnGpu<half>({half(1.f)}).in_place()); };
  EXPECT_THAT(error_of([&] { on_each(transport, halves); }), HasSubstr("values of 16 bits must be widened"));
  const auto scattered_max = [](DeviceCommunicator& link) {
    const OnGpu<float> x({1, 2, 3});
    const Segment segment{x.data(), static_cast<float*>(x.data()) + 2, 1, DType::f32};
    step(link, Collective{{&segment, 1}, Reduction::max, 1, Operation::reduce_scatter});
  };
  EXPECT_THAT(error_of([&] { on_each(transport, scattered_max); }), HasSubstr("performed but not enqueued"));
  const auto nowhere = [](DeviceCommunicator& link) {
    const OnGpu<float> x({1});
    const Segment segment{x.data(), nullptr, 1, DType::f32};
    step(link, Collective{{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
  };
  EXPECT_THAT(error_of([&] { on_each(transport, nowhere); }), HasSubstr("needs an output"));
  const auto no_root = [](DeviceCommunicator& link) { link.perform({{}, Reduction::sum, 1, Operation::broadcast, 2}); };
  EXPECT_THAT(error_of([&] { on_each(transport, no_root); }), HasSubstr("does not fit a group of 2"));
  const auto nested = [&](DeviceCommunicator& /*link*/) { expect_usable(transport); };
  EXPECT_THAT(error_of([&] { on_each(transport, nested); }), HasSubstr("already running"));
  expect_usable(transport);
}

/// Only replica 0 launches what all agreed on, and then does `next`.
void launch_alone(Nccl& transport, const Segment& segment, const auto& next) {
  on_each(transport, [&](DeviceCommunicator& link) {
    const Collective call{{&segment, 1}, Reduction::sum, 1};
    link.agree({&call, 1}, 0, 0);
    if (link.rank() != 0) return;
    link.enqueue(call);
    next(link);
  });
}

TEST(Timeout, EndsACollectiveThatAPeerNeverLaunches) {
  const OnGpu<float> x({1});
  Nccl transport(Topology({2, 2}), {.timeout = 1s});
  EXPECT_THAT(error_of([&] { launch_alone(transport, x.in_place(), [](auto& link) { finish(link); }); }),
              StartsWith("weft: replica 0 timed out after 1000 ms, waiting for its collectives to finish"));
  expect_usable(transport);
}

TEST(Teardown, FinalizesEveryCommunicator) {
  {
    Nccl transport(Topology({2, 2}));
    on_each(transport, [](DeviceCommunicator& link) { reduced<int>(link, {1}, Reduction::sum, 2); });
    EXPECT_EQ(simulator::counters().live_communicators, 8);
  }
  EXPECT_EQ(simulator::counters().live_communicators, 0);
  EXPECT_EQ(simulator::counters().aborts, 0);
}

TEST(Teardown, AbortsWhatHasFailed) {
  {
    Nccl transport(line_of(2));
    expect_usable(transport);
    simulator::inject_nccl_error(1, ncclSystemError);
  }
  EXPECT_EQ(simulator::counters().live_communicators, 0);
  EXPECT_GE(simulator::counters().aborts, 1);
}

TEST(Teardown, AbortsWhatCannotFinish) {
  const OnGpu<float> x({1});
  {
    Nccl transport(line_of(2), {.timeout = 1s});
    launch_alone(transport, x.in_place(), [](auto& /*link*/) {});
  }
  EXPECT_EQ(simulator::counters().live_communicators, 0);
  EXPECT_GE(simulator::counters().aborts, 1);
}

}  // namespace
}  // namespace test::nccl
