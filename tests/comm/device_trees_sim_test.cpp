// Collectives outside a compiled function, on tensors in the memory of a GPU.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdint>
#include <simulator.hpp>
#include <tuple>
#include <weft/cuda.hpp>
#include <weft/nccl.hpp>

namespace {

using weft::Mean;
using weft::Sum;
using weft::Tensor;
using Replicas = weft::Axis<"data", 3>;
using Strategy = weft::Strategy<weft::Cuda, weft::Nccl, weft::Mesh<Replicas>>;

/// Distinct integers, small enough that every type holds their sums, and a multiple of 3 apart between replicas.
template <class X>
X numbered(int rank) {
  X x;
  for (weft::Index i = 0; i < X::size(); ++i) x.data()[i] = typename X::value_type(static_cast<float>(i + 3 * rank));
  return x;
}

/// `collective` must give tensors on the GPU what it gives them on the host, whichever replicas have them where.
template <class Tree>
void expect_as_on_host(const Tree& on_host, const auto& collective) {
  const int rank = weft::replica_index();
  const auto expected = collective(on_host);
  for (const bool all_on_gpu : {true, false}) {
    const weft::Device device = all_on_gpu || rank != 1 ? weft::gpu(rank) : weft::host;
    const auto compare = [&]<class X>(const X& actual, const X& wanted) {
      EXPECT_TRUE(device_of(actual) == device);
      const X copy = to(weft::host, actual);
      EXPECT_TRUE(std::equal(copy.data(), copy.data() + X::size(), wanted.data())) << "on replica " << rank;
    };
    const auto result = collective(to(device, on_host));
    weft::for_each_leaf(compare, result, expected);
  }
}

TEST(DeviceTrees, ChangeShapesAsOnTheHost) {
  Strategy().run([] {
    const int rank = weft::replica_index();
    const std::tuple tree(numbered<Tensor<float, 2, 3, 6>>(rank), numbered<Tensor<weft::half, 3, 6, 3>>(rank));
    expect_as_on_host(tree, [](const auto& x) { return weft::all_gather<Replicas, 1>(x); });
    expect_as_on_host(tree, [](const auto& x) { return weft::reduce_scatter<Mean, Replicas, 2>(x); });
    expect_as_on_host(tree, [](const auto& x) { return weft::all_to_all<Replicas, 2, 1>(x); });
    expect_as_on_host(numbered<Tensor<std::int32_t, 6>>(rank),
                      [](const auto& x) { return weft::reduce_scatter<Sum, Replicas>(x); });
  });
}

TEST(DeviceTrees, AverageWithoutOverflowingHalves) {
  Strategy strategy;
  const auto values = strategy.distribute_values([](int rank) {
    return std::tuple(Tensor<weft::half>(weft::half(60'000.F)), Tensor<float>(static_cast<float>(rank * rank)),
                      Tensor<double>(rank == 0 ? 1.0 : 0.0));
  });
  const auto [large, single, precise] = strategy.reduce<Mean>(values);
  EXPECT_EQ(static_cast<float>(large.item()), 60'000.F);
  EXPECT_EQ(single.item(), 5.F / 3);
  EXPECT_EQ(precise.item(), 1.0 / 3);

  strategy.run([] {
    const weft::half each(60'000.F);
    expect_as_on_host(Tensor<weft::half, 3>{each, each, each},
                      [](const auto& x) { return weft::reduce_scatter<Mean, Replicas>(x); });
  });
}

// The host cannot read a tensor without waiting for the GPU, and a sum waits only for the collective itself.
TEST(DeviceTrees, StayOnTheDevice) {
  using X = Tensor<float, 2, 3, 6>;
  Strategy strategy;
  const auto values = strategy.distribute_values(numbered<X>);
  const auto waits_in = [&](const auto& collective) {
    const auto run = [&] { strategy.run([&](const X& x) { static_cast<void>(collective(x)); }, values); };
    run();  // Connects, and makes room.
    const std::size_t before = weft::simulator::counters().host_synchronizations;
    run();
    return weft::simulator::counters().host_synchronizations - before;
  };
  const std::size_t in_a_sum = waits_in([](const X& x) { return weft::all_reduce<Sum>(x); });
  EXPECT_EQ(waits_in([](const X& x) { return weft::all_reduce<Mean>(x); }), in_a_sum);
  EXPECT_EQ(waits_in([](const X& x) { return weft::all_gather<Replicas, 1>(x); }), in_a_sum);
  EXPECT_EQ(waits_in([](const X& x) { return weft::reduce_scatter<Mean, Replicas, 2>(x); }), in_a_sum);
  EXPECT_EQ(waits_in([](const X& x) { return weft::all_to_all<Replicas, 2, 1>(x); }), in_a_sum);
}

}  // namespace
