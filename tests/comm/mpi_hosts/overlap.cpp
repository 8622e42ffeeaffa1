// Calls in flight: `start`, `progress` and `finish_oldest`.
#include <chrono>
#include <deque>
#include <stdexcept>
#include <thread>
#include <vector>

#include "cluster.hpp"
#include "support/collective_checks.hpp"
#include "support/errors.hpp"

namespace {

using namespace test::collective_checks;
using test::cluster;
using test::on_mesh;
using weft::Topology;

constexpr Collective sum{{}, Reduction::sum, 1, Operation::all_reduce};

/// Small and large calls of each operation that carries gradients or weights.
std::deque<CheckedCall> mixed_calls(const Communicator& link) {
  std::deque<CheckedCall> calls;
  for (const Operation operation : {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter}) {
    const Collective call{{}, Reduction::sum, 1, operation};
    calls.emplace_back(link, call, std::vector<SegmentShape>{{DType::f32, 9000}, {DType::bf16, 5}, {DType::f32, 2}});
    calls.emplace_back(link, call, std::vector<SegmentShape>{{DType::i32, 3}});
  }
  return calls;
}

void start_all(Communicator& link, const std::deque<CheckedCall>& calls) {
  for (const CheckedCall& checked : calls) EXPECT_TRUE(link.start(checked.call()));
}

void with_transport(int ranks, const weft::MpiOptions& options, weft::FunctionRef<void(weft::Mpi&)> f) {
  test::among_first_ranks(Topology({ranks}), options, [&](const weft::MpiOptions& own) {
    weft::Mpi transport(Topology({ranks}), own);
    f(transport);
  });
}

TEST(Overlap, FinishesCallsInOrder) {
  for (const bool native : {false, true}) {
    on_mesh(Topology({4}), {.chunk_bytes = 1000, .native_collectives = native}, [](Communicator& link) {
      const auto calls = mixed_calls(link);
      start_all(link, calls);
      for (const CheckedCall& checked : calls) {
        link.finish_oldest();
        checked.expect_result();
      }
    });
  }
}

TEST(Overlap, NeedsOnlyProgressToComplete) {
  on_mesh(Topology({3}), {}, [](Communicator& link) {
    const auto calls = mixed_calls(link);
    start_all(link, calls);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!calls.back().has_result() && std::chrono::steady_clock::now() < deadline) link.progress();
    for (const CheckedCall& checked : calls) checked.expect_result();
  });
}

TEST(Overlap, StartsWithoutWaitingAndKeepsItsOwnCopyOfTheCall) {
  on_mesh(Topology({2}), {.timeout = std::chrono::seconds(30)}, [](Communicator& link) {
    const CheckedCall checked(link, sum, {{DType::f32, 9000}, {DType::f64, 2}});
    // Rank 1 comes only once rank 0 has returned from `start` and `progress`.
    if (link.rank() == 1) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::vector<Segment> segments(checked.call().segments.begin(), checked.call().segments.end());
    EXPECT_TRUE(link.start({segments, Reduction::sum, 1}));
    std::ranges::fill(segments, Segment{});
    link.progress();
    if (link.rank() == 0) MPI_Send(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    link.finish_oldest();
    checked.expect_result();
  });
}

TEST(Overlap, IsForGroupsThatSpanHosts) {
  const auto expect_in_flight = [](std::optional<bool> forced, bool across, bool within) {
    on_mesh(Topology({2, 2}), {.overlap = forced}, [&](Communicator& link) {
      for (const MeshAxes axes : {1U, 2U}) {
        const CheckedCall checked(link, {{}, Reduction::sum, axes}, {{DType::f32, 3}});
        const bool in_flight = link.start(checked.call());
        EXPECT_EQ(in_flight, axes == 1 ? across : within);
        if (in_flight) link.finish_oldest();
        checked.expect_result();
      }
    });
  };
  cluster.ranks_per_host = 2;
  expect_in_flight(std::nullopt, true, false);
  expect_in_flight(true, true, true);
  expect_in_flight(false, false, false);
}

TEST(Overlap, MeetsBlockingCallsAndIsDrainedByThem) {
  on_mesh(Topology({3}), {}, [](Communicator& link) {
    const auto calls = mixed_calls(link);
    for (const CheckedCall& checked : calls) {
      link.rank() == 1 ? link.perform(checked.call()) : static_cast<void>(link.start(checked.call()));
    }
    check(link, sum, {{DType::f32, 3}});
    for (const CheckedCall& checked : calls) checked.expect_result();
  });
}

TEST(Overlap, IsDrainedWhenTheJobReturnsOrThrows) {
  with_transport(3, {}, [](weft::Mpi& transport) {
    for (const bool throws : {false, true, false}) {
      std::deque<CheckedCall> calls;
      const auto job = [&](int /*local*/, Communicator& link) {
        calls = mixed_calls(link);
        start_all(link, calls);
        if (throws) throw std::domain_error("bad data");
      };
      if (throws) {
        EXPECT_THROW(transport.run(job), std::domain_error);
      } else {
        transport.run(job);
      }
      for (const CheckedCall& checked : calls) checked.expect_result();
    }
  });
}

TEST(Overlap, NamesAMismatchAndDropsTheCallsBehindIt) {
  on_mesh(Topology({3}), {}, [](Communicator& link) {
    const CheckedCall before(link, sum, {{DType::f32, 3}});
    const CheckedCall odd(link, sum, {{DType::f32, link.rank() == 2 ? 6 : 4}});
    const CheckedCall behind(link, sum, {{DType::f32, 5}});
    for (const CheckedCall* checked : {&before, &odd, &behind}) link.start(checked->call());
    link.finish_oldest();
    before.expect_result();
    link.progress();
    test::expect_error([&] { link.finish_oldest(); }, {"0 called all_reduce(sum, f32[4])", "2 called", "f32[6]"});
    check(link, sum, {{DType::f32, 7}});
    EXPECT_TRUE(odd.is_untouched() && behind.is_untouched());
  });
}

TEST(Overlap, NamesTheWholeCallThatARankMissed) {
  with_transport(2, {}, [](weft::Mpi& transport) {
    float value = 1;
    const auto job = [&](int /*local*/, Communicator& link) {
      const Segment segments[] = {{&value, &value, 1, DType::f32}, {nullptr, nullptr, 77, DType::f16}};
      const Collective whole{{segments + 1, 1}, Reduction::sum, 1, Operation::all_gather};
      if (link.rank() == 0) link.start({.segments = {segments, 1}, .axes = 1, .whole = &whole});
    };
    test::expect_error([&] { transport.run(job); }, {"called all_gather(f16[77])", "replica 1 returned"});
  });
}

TEST(Overlap, RefusesARootOutsideTheGroup) {
  on_mesh(Topology({2}), {}, [](Communicator& link) {
    const CheckedCall before(link, sum, {{DType::f32, 3}});
    link.start(before.call());
    test::expect_error([&] { link.start({{}, {}, 1, Operation::broadcast, 9}); }, {"root 9", "does not fit"});
    before.expect_result();
  });
}

TEST(Overlap, StopsAllocatingOnceWarm) {
  on_mesh(Topology({4}), {}, [](Communicator& link) {
    const auto calls = mixed_calls(link);
    const auto step = [&] {
      for (std::size_t i = 0; i < calls.size(); ++i) {
        link.start(calls[i].call());
        if (i >= 3) link.finish_oldest();
      }
      for (int i = 0; i < 3; ++i) link.finish_oldest();
    };
    step();
    const long before = test::allocations();
    for (int i = 0; i < 5; ++i) step();
    EXPECT_EQ(test::allocations(), before);
  });
}

// These end the job, so fatal_faults.sh starts each by itself and checks how it ends.

void get_stuck() { std::this_thread::sleep_for(std::chrono::minutes(5)); }

TEST(DISABLED_Fatal, OneIsStuckInANativeCall) {
  on_mesh(Topology({4}), {.timeout = std::chrono::seconds(2)}, [](Communicator& link) {
    const CheckedCall checked(link, sum, {{DType::f32, 70'000}});
    cluster.before_native_sum = link.rank() == 3 ? get_stuck : nullptr;
    link.start(checked.call());
    link.finish_oldest();
  });
}

TEST(DISABLED_Fatal, OneThrowsWithACallInFlight) {
  std::deque<CheckedCall> calls;
  on_mesh(Topology({4}), {}, [&](Communicator& link) {
    if (link.rank() != 3) get_stuck();
    link.start(calls.emplace_back(link, sum, std::vector<SegmentShape>{{DType::f32, 4}}).call());
    throw std::domain_error("bad data");
  });
}

}  // namespace
