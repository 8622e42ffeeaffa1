// Each algorithm of `Mpi`, when it is chosen, and how many messages it takes.
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>
#include <weft/comm/nested/transport.hpp>
#include <weft/comm/threads/transport.hpp>

#include "cluster.hpp"
#include "support/collective_checks.hpp"
#include "support/errors.hpp"

namespace {

using namespace test::collective_checks;
using test::cluster;
using test::on_mesh;
using weft::Topology;

/// The counts of `cluster` for one call.
test::Cluster cost_of(Communicator& link, const Collective& call, const std::vector<SegmentShape>& shapes) {
  cluster = {.ranks_per_host = cluster.ranks_per_host, .sums_differ = cluster.sums_differ};
  check(link, call, shapes);
  return cluster;
}

Collective over(MeshAxes axes, Operation operation = Operation::all_reduce, Reduction reduction = Reduction::sum) {
  return {{}, reduction, axes, operation};
}

static_assert(weft::detail::mpi::butterfly_size(1) == 1 && weft::detail::mpi::butterfly_size(7) == 6 &&
              weft::detail::mpi::butterfly_size(100) == 96 && weft::detail::mpi::butterfly_size(512) == 512);

TEST(Algorithms, MoveSmallBlocksInGroupsOfAnySize) {
  for (int ranks = 1; ranks <= 8; ++ranks) {
    on_mesh(Topology({ranks}), {}, [](Communicator& link) {
      check_every_operation(link, 1, {{DType::f32, 5}, {DType::f16, 3}, {DType::u8, 1}});
    });
  }
}

TEST(Algorithms, AllReduceEverySizeInGroupsOfAnySize) {
  for (const int ranks : {2, 3, 4, 5, 7, 8}) {
    // By halving with the digest, and after it; directly; and in several pieces.
    on_mesh(Topology({ranks}), {.chunk_bytes = 24'000, .native_collectives = false}, [&](Communicator& link) {
      for (const bool in_place : {false, true}) {
        for (const Index count : {4099, 6001}) check(link, over(1), {{DType::f32, count}}, in_place);
        check(link, over(1), {{DType::bf16, 8195}}, in_place);
        check(link, over(1, Operation::all_reduce, Reduction::max), {{DType::f64, 2051 * ranks}}, in_place);
      }
      EXPECT_LE(cluster.largest_message, 24'000 + sizeof(weft::detail::DigestSummary));
    });
  }
}

TEST(Algorithms, HalveAnArrayOfHalvesWithItsDigest) {
  on_mesh(Topology({7}), {}, [](Communicator& link) { check(link, over(1), {{DType::f16, 8195}}, true); });
}

TEST(Algorithms, TakeALogarithmicNumberOfMessagesForSmallPayloads) {
  on_mesh(Topology({8}), {}, [](Communicator& link) {
    // A round among four ranks and a round among two take four messages. Bruck's algorithms take three.
    EXPECT_EQ(cost_of(link, over(1), {{DType::f32, 1024}}).sends, 4);
    EXPECT_EQ(cost_of(link, over(1), {{DType::f32, 8192}}).sends, 4 + 4);
    for (const Operation operation : {Operation::all_gather, Operation::reduce_scatter, Operation::all_to_all}) {
      EXPECT_EQ(cost_of(link, over(1, operation), {{DType::f32, 128}}).sends, 4 + 3);
    }
    const test::Cluster comparison = cost_of(link, over(1, Operation::barrier), {});
    EXPECT_EQ(comparison.sends, 4);
    EXPECT_EQ(comparison.largest_message, sizeof(weft::detail::DigestSummary));
  });
}

TEST(Algorithms, CompareNestedCallsInMessagesOfAFixedSize) {
  const auto bytes_for_barrier = [](int threads) {
    long bytes = 0;
    test::among_first_ranks(Topology({4}), {}, [&](const weft::MpiOptions& options) {
      weft::Nested<weft::Threads, weft::Mpi> transport(Topology({4 * threads}), {}, options);
      transport.run([&](int local, Communicator& link) {
        if (local == 0) cluster.bytes_sent = 0;
        link.perform(over(1, Operation::barrier));
        if (local == 0) bytes = cluster.bytes_sent;
      });
    });
    return bytes;
  };
  EXPECT_EQ(bytes_for_barrier(1), bytes_for_barrier(3));
}

TEST(Algorithms, LeaveTheSameBitsOnEveryRank) {
  for (const bool native : {false, true}) {
    on_mesh(Topology({7}), {.chunk_bytes = 24'000, .native_collectives = native}, [](Communicator& link) {
      for (const int count : {40, 5000, 7000, 30'000}) {
        std::vector<float> sums(count);
        for (int i = 0; i < count; ++i) sums[i] = std::exp(9 * std::sin(static_cast<float>(i * 31 + link.rank())));
        Segment segment{sums.data(), sums.data(), count, DType::f32};
        link.perform({{&segment, 1}, Reduction::sum, 1});
        std::vector<float> first = sums;
        segment = {first.data(), first.data(), count, DType::f32};
        link.perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
        EXPECT_TRUE(first == sums) << count;
      }
    });
  }
}

TEST(Algorithms, AgreeOnTheSignOfAZero) {
  on_mesh(Topology({4}), {}, [](Communicator& link) {
    float zero = link.rank() % 2 == 0 ? 0.F : -0.F;
    const Segment segment{&zero, &zero, 1, DType::f32};
    link.perform({{&segment, 1}, Reduction::min, 1});
    EXPECT_EQ(std::bit_cast<std::uint32_t>(zero), 0U);
  });
}

TEST(Algorithms, WriteNothingWhereverTheMismatchIs) {
  on_mesh(Topology({7}), {.chunk_bytes = 24'000}, [](Communicator& link) {
    for (const int odd : {1, 2, 6}) {
      // By doubling, by halving, and after a comparison of its own: each meets each.
      for (const auto& [usual, other] : {std::pair<Index, Index>{4, 5000}, {5000, 4}, {5000, 7000}, {7000, 4}}) {
        const CheckedCall checked(link, over(1), {{DType::f32, link.rank() == odd ? other : usual}}, true);
        test::expect_error([&] { link.perform(checked.call()); },
                           {"replica 0 called all_reduce(sum, f32[" + std::to_string(usual),
                            std::to_string(odd) + " called all_reduce(sum, f32[" + std::to_string(other)});
        EXPECT_TRUE(checked.is_untouched());
      }
    }
    check(link, over(1), {{DType::f32, 4}});
  });
}

TEST(Native, CarriesEveryOperation) {
  // The first segment is cut, so that its blocks are not adjacent, and the others are packed.
  on_mesh(Topology({5}), {.chunk_bytes = 2000}, [](Communicator& link) {
    check_every_operation(link, 1, {{DType::f64, 4201}, {DType::i32, 4500}, {DType::f16, 700}});
  });
}

TEST(Native, TakesLargeCallsThatKeepThePromises) {
  on_mesh(Topology({4}), {.chunk_bytes = 20'000}, [](Communicator& link) {
    for (const Operation operation : {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter,
                                      Operation::all_to_all, Operation::broadcast}) {
      const test::Cluster cost = cost_of(link, over(1, operation), {{DType::f32, 6000}});
      EXPECT_EQ(cost.native_calls, 1) << name_of(operation);
      EXPECT_EQ(cost.sends, 3) << "for the comparison alone";
    }
    EXPECT_EQ(cost_of(link, over(1), {{DType::i64, 6000}}).native_calls, 1);
    EXPECT_EQ(cost_of(link, over(1), {{DType::f16, 12'000}}).native_calls, 0);
    EXPECT_EQ(cost_of(link, over(1), {{DType::u8, 24'000}}).native_calls, 0);
    EXPECT_EQ(cost_of(link, over(1, Operation::all_reduce, Reduction::max), {{DType::f32, 6000}}).native_calls, 0);
  });
}

TEST(Native, IsForGroupsOfFourOrMoreThatSpanHosts) {
  const auto expect_calls = [](const Topology& mesh, std::optional<bool> forced, std::vector<long> by_axes) {
    on_mesh(mesh, {.chunk_bytes = 20'000, .native_collectives = forced}, [&](Communicator& link) {
      for (const MeshAxes axes : {1U, 2U, 3U}) {
        EXPECT_EQ(cost_of(link, over(axes), {{DType::f32, 6000}}).native_calls, by_axes[axes - 1]) << axes;
      }
    });
  };
  cluster.ranks_per_host = 4;
  expect_calls(Topology({2, 4}), std::nullopt, {0, 0, 1});
  expect_calls(Topology({4, 2}), std::nullopt, {1, 0, 1});
  expect_calls(Topology({4, 2}), false, {0, 0, 0});
  expect_calls(Topology({2, 2}), std::nullopt, {0, 0, 0});
  expect_calls(Topology({2, 2}), true, {1, 1, 1});
}

TEST(Native, IsNotUsedIfItGivesRanksDifferentSums) {
  cluster.sums_differ = true;
  on_mesh(Topology({5}), {.chunk_bytes = 20'000},
          [](Communicator& link) { EXPECT_EQ(cost_of(link, over(1), {{DType::f32, 6000}}).native_calls, 0); });
}

TEST(Native, MustBeChosenAlikeOnAllRanks) {
  const auto start = [] { weft::Mpi(Topology({8}), {.native_collectives = test::world_rank() == 3}); };
  test::expect_error(start, {"ranks differ", "native_collectives"});
}

}  // namespace
