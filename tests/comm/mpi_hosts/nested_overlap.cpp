// Calls in flight in `Nested<Threads, Mpi>`.
#include <chrono>
#include <deque>
#include <stdexcept>
#include <vector>
#include <weft/comm/nested/transport.hpp>
#include <weft/comm/threads/transport.hpp>

#include "cluster.hpp"
#include "support/collective_checks.hpp"
#include "support/errors.hpp"

namespace {

using namespace test::collective_checks;
using weft::Topology;
using Nested = weft::Nested<weft::Threads, weft::Mpi>;

constexpr Collective total{{}, Reduction::sum, 1, Operation::all_reduce};

/// Each segment takes several pieces of 1,000 bytes, or shares one.
std::vector<SegmentShape> uneven() {
  return {{DType::f32, 2001}, {DType::bf16, 5}, {DType::f32, 2}, {DType::i32, 700}};
}

void with_nested(const Topology& mesh, int processes, weft::FunctionRef<void(Nested&)> f) {
  test::among_first_ranks(Topology({processes}), {.chunk_bytes = 1000}, [&](const weft::MpiOptions& options) {
    Nested transport(mesh, {.timeout = std::chrono::seconds(60)}, options);
    f(transport);
  });
}

void on_nested(const Topology& mesh, int processes, weft::FunctionRef<void(Communicator&)> job) {
  with_nested(mesh, processes,
              [&](Nested& transport) { transport.run([&](int /*local*/, Communicator& link) { job(link); }); });
}

TEST(NestedOverlap, FinishesCallsInOrderAlongEachAxisThatSpansHosts) {
  on_nested(Topology({4, 2}), 2, [](Communicator& link) {
    std::deque<CheckedCall> calls;
    for (const MeshAxes axes : {1U, 3U}) {
      for (const Operation operation : {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter})
        calls.emplace_back(link, Collective{{}, Reduction::sum, axes, operation}, uneven());
    }
    calls.emplace_back(link, total, uneven(), true);
    for (const CheckedCall& checked : calls) EXPECT_TRUE(link.start(checked.call()));
    EXPECT_TRUE(calls.back().is_untouched());
    for (const CheckedCall& checked : calls) {
      link.progress();
      link.finish_oldest();
      checked.expect_result();
    }
  });
}

TEST(NestedOverlap, SendsWhileTheReplicasOnlyMakeProgress) {
  on_nested(Topology({4}), 2, [](Communicator& link) {
    const CheckedCall checked(link, total, uneven());
    link.start(checked.call());
    if (link.rank() == 0) {
      // The other process can finish only if this one has sent all its pieces.
      MPI_Request finished = MPI_REQUEST_NULL;
      MPI_Irecv(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &finished);
      for (int done = 0; done == 0; MPI_Test(&finished, &done, MPI_STATUS_IGNORE)) link.progress();
    }
    link.finish_oldest();
    if (link.rank() == 2) MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    checked.expect_result();
  });
}

TEST(NestedOverlap, CompletesAtOnceWhatStaysOnOneHost) {
  const auto expect_blocking = [](MeshAxes axes) {
    on_nested(Topology({2, 2}), 2, [&](Communicator& link) {
      const CheckedCall checked(link, {{}, Reduction::sum, axes}, uneven());
      EXPECT_FALSE(link.start(checked.call()));
      checked.expect_result();
    });
  };
  expect_blocking(2);
  test::cluster.ranks_per_host = 2;
  expect_blocking(3);
}

TEST(NestedOverlap, GivesTheBitsOfABlockingCall) {
  on_nested(Topology({12}), 6, [](Communicator& link) {
    std::vector<float> terms(3001);
    for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = 1 / static_cast<float>(i + 7 * link.rank() + 1);
    const auto sum_by = [&](const auto& make_call) {
      std::vector<float> sums(terms.size());
      const Segment segment{terms.data(), sums.data(), std::ssize(terms), DType::f32};
      make_call(Collective{{&segment, 1}, Reduction::sum, 1});
      return sums;
    };
    const auto overlapped = sum_by([&](const Collective& call) {
      EXPECT_TRUE(link.start(call));
      link.finish_oldest();
    });
    EXPECT_EQ(overlapped, sum_by([&](const Collective& call) { link.perform(call); }));
  });
}

TEST(NestedOverlap, NamesAMismatchAfterCompletingTheCallBefore) {
  on_nested(Topology({4}), 2, [](Communicator& link) {
    const CheckedCall before(link, total, uneven());
    const CheckedCall odd(link, total, {{DType::f32, link.rank() == 3 ? 6 : 4}});
    link.start(before.call());
    test::expect_error([&] { link.start(odd.call()); }, {"0 called all_reduce(sum, f32[4])", "3 called", "f32[6]"});
    before.expect_result();
    check(link, total, uneven());
    EXPECT_TRUE(odd.is_untouched());
  });
}

TEST(NestedOverlap, WorksAgainAfterAJobThrowsWithACallInFlight) {
  with_nested(Topology({4}), 2, [](Nested& transport) {
    const auto throwing = [](int /*local*/, Communicator& link) {
      link.start(CheckedCall(link, total, uneven()).call());
      throw std::domain_error("bad data");
    };
    EXPECT_THROW(transport.run(throwing), std::domain_error);

    std::deque<CheckedCall> calls[2];
    transport.run(
        [&](int local, Communicator& link) { link.start(calls[local].emplace_back(link, total, uneven()).call()); });
    for (const auto& own : calls) own.front().expect_result();
  });
}

TEST(NestedOverlap, StopsAllocatingOnceWarm) {
  on_nested(Topology({4}), 2, [](Communicator& link) {
    const CheckedCall checked(link, total, uneven());
    const auto step = [&] {
      for (int i = 0; i < 2; ++i) link.start(checked.call());
      for (int i = 0; i < 2; ++i) link.finish_oldest();
    };
    for (int i = 0; i < 2; ++i) step();
    const long before = test::allocations();
    for (int i = 0; i < 5; ++i) step();
    EXPECT_EQ(test::allocations(), before);
  });
}

}  // namespace
