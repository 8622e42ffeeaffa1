// Every operation of a transport, called directly on host memory and checked against its definition.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/collective_checks.hpp"
#include "support/contract.hpp"

namespace {

using test::collective_checks::check;
using test::collective_checks::check_every_operation;
using test::collective_checks::CheckedCall;
using test::collective_checks::SegmentShape;
using weft::Communicator;
using weft::DType;
using weft::Index;
using weft::MeshAxes;
using weft::Operation;
using weft::Reduction;
using weft::Segment;
using weft::Topology;

constexpr DType all_types[] = {DType::boolean, DType::i8,  DType::u8,   DType::i32, DType::u32, DType::i64,
                               DType::u64,     DType::f16, DType::bf16, DType::f32, DType::f64};

void on_mesh(const Topology& topology, const test::TransportOptions& options,
             weft::FunctionRef<void(Communicator&)> f) {
  test::AnyTransport(topology, options).run([&](int /*local*/, Communicator& link) { f(link); });
}

void on_replicas(weft::FunctionRef<void(Communicator&)> f) { on_mesh(Topology({test::replicas()}), {}, f); }

template <class T>
void all_reduce(Communicator& link, std::vector<T>& values, Reduction reduction, MeshAxes axes = 1) {
  const Segment segment{values.data(), values.data(), std::ssize(values), weft::dtype_of<T>};
  link.perform({{&segment, 1}, reduction, axes});
}

TEST(Transport, NumbersItsReplicasConsecutively) {
  test::AnyTransport transport(Topology({test::replicas()}));
  transport.run([&](int local, Communicator& link) {
    EXPECT_EQ(link.rank(), transport.first_rank() + local);
    std::vector<std::int32_t> seen(test::replicas());
    seen[link.rank()] = 1;
    all_reduce(link, seen, Reduction::sum);
    EXPECT_EQ(std::ranges::count(seen, 1), test::replicas());
  });
}

TEST(Transport, MovesMixedSegmentsOfAnySize) {
  on_replicas([](Communicator& link) {
    check_every_operation(link, 1, {{DType::u8, 3}, {DType::f64, 1}, {DType::f32, 0}, {DType::f16, 5}});
    check_every_operation(link, 1, {{DType::i32, 7}, {DType::f64, 4201}, {DType::i8, 1}, {DType::i32, 2}});
    check_every_operation(link, 1, {});
  });
}

TEST(Transport, ReducesEveryTypeInEveryWay) {
  on_replicas([](Communicator& link) {
    for (const Index count : {3, 333}) {
      std::vector<SegmentShape> shapes;
      for (const DType type : all_types) shapes.push_back({type, count});
      for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::min, Reduction::max}) {
        check(link, {{}, reduction, 1, Operation::all_reduce}, shapes);
        check(link, {{}, reduction, 1, Operation::reduce_scatter}, shapes);
      }
    }
  });
}

TEST(Transport, WorksOverEverySubsetOfAxes) {
  const int replicas = test::replicas();
  const Topology mesh(replicas % 2 == 0 ? std::vector{2, replicas / 2} : std::vector{1, replicas});
  on_mesh(mesh, {}, [](Communicator& link) {
    for (const MeshAxes axes : {0U, 1U, 2U, 3U}) {
      check_every_operation(link, axes, {{DType::f32, 5}, {DType::bf16, 2}});
      check(link, {{}, Reduction::max, axes}, {{DType::i64, 1001}});
    }
  });
}

TEST(Transport, SplitsWhatExceedsTheChunkLimit) {
  on_mesh(Topology({test::replicas()}), {.chunk_bytes = 7}, [](Communicator& link) {
    check_every_operation(link, 1, {{DType::u8, 20}});
    check_every_operation(link, 1, {{DType::f16, 5}, {DType::f64, 2}, {DType::f16, 1}});
  });
}

TEST(Transport, FinishesTheCallsThatItStarts) {
  on_replicas([](Communicator& link) {
    const CheckedCall first(link, {{}, Reduction::sum, 1, Operation::all_reduce}, {{DType::f32, 333}});
    const CheckedCall second(link, {{}, Reduction::sum, 1, Operation::all_gather}, {{DType::i32, 7}});
    const bool first_is_in_flight = link.start(first.call());
    const bool second_is_in_flight = link.start(second.call());
    link.progress();
    if (first_is_in_flight) link.finish_oldest();
    first.expect_result();
    if (second_is_in_flight) link.finish_oldest();
    second.expect_result();
  });
}

TEST(Transport, LetsAReceiverDiscardABroadcast) {
  on_replicas([](Communicator& link) {
    const bool keeps = link.rank() == test::replicas() - 1;
    for (const Index count : {5, 100'000}) {
      const std::vector<float> sent(link.rank() == 0 ? count : 0, 3.F);
      std::vector<float> received(keeps ? count : 0);
      const Segment segment{sent.data(), keeps ? received.data() : nullptr, count, DType::f32};
      link.perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
      EXPECT_EQ(std::ranges::count(received, 3.F), keeps ? count : 0);
    }
  });
}

TEST(Transport, KeepsTheLargestUnsignedValue) {
  on_replicas([](Communicator& link) {
    constexpr auto largest = std::numeric_limits<std::uint64_t>::max();
    std::vector<std::uint64_t> values{link.rank() == 0 ? largest : 1};
    all_reduce(link, values, Reduction::max);
    EXPECT_EQ(values[0], largest);
  });
}

TEST(Transport, WrapsEightBitSums) {
  on_replicas([](Communicator& link) {
    for (const Index count : {65, 6500}) {
      std::vector<std::uint8_t> values(count, link.rank() == 0 ? 200 : link.rank() == 1 ? 100 : 0);
      all_reduce(link, values, Reduction::sum);
      EXPECT_EQ(std::ranges::count(values, 44), count);
    }
  });
}

TEST(Transport, KeepsANanFromAnyReplica) {
  on_replicas([](Communicator& link) {
    for (const Reduction reduction : {Reduction::min, Reduction::max}) {
      for (const int count : {17, 1700}) {
        std::vector<float> values(count, 1.F);
        for (int i = link.rank(); i < count; i += test::replicas()) values[i] = std::nanf("");
        all_reduce(link, values, reduction);
        EXPECT_TRUE(std::ranges::all_of(values, [](float value) { return std::isnan(value); }));
      }
    }
  });
}

TEST(Transport, AccumulatesHalvesInFloat) {
  if (test::replicas() < 3) GTEST_SKIP() << "one addition is rounded once in any case";
  on_replicas([](Communicator& link) {
    // In half, 2048 + 1 is 2048.
    std::vector<weft::half> values(9, weft::half(link.rank() == 0 ? 2048.F : link.rank() < 3 ? 1.F : 0.F));
    all_reduce(link, values, Reduction::sum);
    EXPECT_EQ(std::ranges::count(values, weft::half(2050.F)), 9);
  });
}

TEST(Transport, LeavesTheSameBitsOnEveryReplica) {
  on_replicas([](Communicator& link) {
    for (const int count : {40, 4000}) {
      std::vector<float> sums(count);
      for (int i = 0; i < count; ++i) sums[i] = std::exp(9 * std::sin(static_cast<float>(i * 31 + link.rank())));
      all_reduce(link, sums, Reduction::sum);
      std::vector<float> least = sums;
      all_reduce(link, least, Reduction::min);
      EXPECT_TRUE(least == sums);
    }
  });
}

TEST(Transport, CopiesEverythingInAGroupOfOne) {
  on_replicas([](Communicator& link) {
    const std::vector<float> ones(4097, 1.F);
    std::vector<float> result(4097, -1.F);
    const Segment segment{ones.data(), result.data(), 4097, DType::f32};
    link.perform({{&segment, 1}, Reduction::sum, 0});
    EXPECT_TRUE(result == ones);
  });
}

// It takes 2 GiB a replica. Run it with --gtest_also_run_disabled_tests.
TEST(Transport, DISABLED_ReducesMoreElementsThanAnIntCanCount) {
  on_replicas([](Communicator& link) {
    std::vector<std::uint8_t> values((std::size_t{1} << 31) + 8, 1);
    all_reduce(link, values, Reduction::sum);
    EXPECT_EQ(std::ranges::count(values, test::replicas()), std::ssize(values));
  });
}

}  // namespace
