// What is particular to `Mpi` and `Nested`, in a program that starts MPI itself. It runs on four ranks.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <thread>
#include <vector>
#include <weft/mpi.hpp>
#include <weft/sharding.hpp>

#include "support/errors.hpp"

namespace {
std::atomic<long> allocations = 0;
}

// Not inlined, or g++ takes the calls of `free` for mismatches.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* const memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace {

using namespace weft;

int world_rank() { return detail::mpi::rank_in(MPI_COMM_WORLD); }

float sum_of(Communicator& link, float value, Index count = 1, MeshAxes axes = 1) {
  std::vector<float> values(count, value);
  const Segment segment{values.data(), values.data(), count, DType::f32};
  link.perform({{&segment, 1}, Reduction::sum, axes});
  return values.back();
}

void expect_no_allocation_once_warm(auto& transport) {
  std::vector<std::vector<float>> memory(transport.local_replicas(), std::vector<float>(200'000));
  const auto step = [&](int local, Communicator& link) {
    float* const at = memory[local].data();
    const Segment segments[] = {{at, at + 100, 3, DType::f32},
                                {at + 200, at + 300, 5, DType::f16},
                                {at + 1000, at + 100'000, 10'000, DType::f32}};
    link.perform({{segments, 1}, Reduction::sum, 1});
    for (const Operation operation : {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter,
                                      Operation::all_to_all, Operation::broadcast, Operation::permute}) {
      link.perform({segments, Reduction::sum, 1, operation});
    }
  };
  transport.run(step);
  const long before = allocations;
  for (int i = 0; i < 3; ++i) transport.run(step);
  EXPECT_EQ(allocations, before);
}

TEST(Mpi, TakesItsSizeFromTheCommunicator) {
  const Strategy<Cpu, Mpi> strategy;
  EXPECT_EQ(strategy.replicas(), 4);
  EXPECT_EQ(strategy.local_replicas(), 1);
}

TEST(Mpi, SaysWhatToChangeIfTheSizeIsWrong) {
  test::expect_error([] { Mpi(Topology({3})); }, {"3 replicas", "4 ranks", "mpirun -n 3"});
}

TEST(Mpi, AdoptsACommunicatorThatTheUserThenFrees) {
  MpiOptions options;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &options.communicator);
  Mpi transport(Topology({Mpi::available_replicas(options)}), options);
  MPI_Comm_free(&options.communicator);
  transport.run([](int /*local*/, Communicator& link) {
    EXPECT_EQ(link.rank(), world_rank() / 2);
    EXPECT_EQ(sum_of(link, static_cast<float>(world_rank())), world_rank() % 2 == 0 ? 2 : 4);
  });
}

TEST(Mpi, RefusesBadOptions) {
  const Topology four({4});
  test::expect_error([&] { Mpi(four, {.communicator = MPI_COMM_NULL}); }, {"MPI_COMM_NULL"});
  test::expect_error([&] { Mpi(four, {.chunk_bytes = 0}); }, {"chunk_bytes must be positive"});
  test::expect_error([&] { Mpi(four, {.chunk_bytes = 8 + world_rank()}); }, {"ranks differ", "chunk_bytes"});
  test::expect_error([&] { Mpi(world_rank() == 0 ? Topology({2, 2}) : four); }, {"ranks differ", "mesh"});
}

TEST(Mpi, KeepsToTheThreadThatMpiAllows) {
  int level = 0;
  MPI_Query_thread(&level);
  if (level > MPI_THREAD_FUNNELED) GTEST_SKIP() << "this MPI allows any thread";
  Mpi transport(Topology({4}));
  const auto run = [&] { transport.run([](int /*local*/, Communicator& /*link*/) {}); };
  std::thread([&] { test::expect_error(run, {"MPI_THREAD_SERIALIZED"}); }).join();
}

TEST(Mpi, WorksWithoutMismatchChecks) {
  Mpi transport(Topology({4}), {.check_mismatches = false});
  const auto fail = [](int /*local*/, Communicator& /*link*/) { throw std::domain_error("bad data"); };
  EXPECT_THROW(transport.run(fail), std::domain_error);
  transport.run([](int /*local*/, Communicator& link) {
    EXPECT_EQ(sum_of(link, 1), 4);
    EXPECT_EQ(sum_of(link, 1, 5000), 4);
  });
}

TEST(Mpi, BroadcastsInBoundedMemory) {
  const auto peak_mib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
  };
  constexpr Index bytes = 119'000'000;
  std::vector<char> sent(world_rank() == 0 ? bytes : 0, 7);
  const long before = peak_mib();
  Mpi(Topology({4})).run([&](int /*local*/, Communicator& link) {
    const Segment segment{sent.data(), nullptr, bytes, DType::u8};
    link.perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
  });
  EXPECT_LT(peak_mib() - before, 16);
}

TEST(Transports, StopAllocatingOnceWarm) {
  Threads threads(Topology({2}));
  expect_no_allocation_once_warm(threads);
  Mpi mpi(Topology({4}));
  expect_no_allocation_once_warm(mpi);
  Nested<Threads, Mpi> nested(Topology({8}));
  expect_no_allocation_once_warm(nested);
}

TEST(Nested, SharesTheReplicasAmongProcesses) {
  const Strategy<Cpu, Nested<Threads, Mpi>> strategy(8);
  EXPECT_EQ(strategy.local_replicas(), 2);
}

TEST(Nested, RefusesAMeshThatItCannotSplit) {
  using Transport = Nested<Threads, Mpi>;
  test::expect_error([] { Transport(Topology({6})); }, {"6 replicas", "multiple of 4"});
  test::expect_error([] { Transport(Topology({3, 4})); }, {"processes of 3 replicas", "axis 1, of size 4"});
  test::expect_error([] { Transport(Topology({world_rank() == 0 ? 8 : 4})); }, {"run 2 replicas", "would run 1"});
}

struct TwoThreads : Threads {
  using Threads::Threads;
  static int available_replicas(const ThreadsOptions& /*options*/) { return 2; }
};

TEST(Nested, ComposesOtherTransports) {
  Nested<Threads, TwoThreads> transport(Topology({4, 2}));
  EXPECT_EQ(transport.local_replicas(), 8);
  transport.run([](int local, Communicator& link) {
    const auto rank = static_cast<float>(link.rank());
    EXPECT_EQ(link.rank(), local);
    EXPECT_EQ(sum_of(link, rank, 7, 1), local % 2 == 0 ? 12 : 16);
    EXPECT_EQ(sum_of(link, rank, 7, 2), local / 2 * 4 + 1);
    EXPECT_EQ(sum_of(link, rank, 7, 3), 28);
  });
}

struct Layer {
  nn::Linear<96, 96> dense;
  constexpr auto operator()(const auto& x, None /*mask*/, const auto& /*mode*/) const { return tanh(dense(x)); }
};
struct Model {
  nn::Embedding<8, 96> words;
  std::array<Layer, 3> layers;
};
constexpr LayoutMap in_shards = fully_sharded("data");

using Token = Tensor<std::int32_t, 1>;
constexpr auto descend = compile([](Model& model, optim::Sgd<Model>& sgd, const Token& x, const Token& label) {
  const auto loss_of = [&](const Model& m) {
    const Tensor logits = nn::through(m.layers, m.words(x));
    return global_mean(nn::cross_entropy(logits, label + cast<std::int32_t>(max(logits) > 2)));
  };
  sgd.update(model, grad(loss_of)(model));
});

/// The label is checked once the forward pass has started its gathers, so a bad one throws with calls in flight.
void expect_overlap_to_change_nothing(const auto& make_strategy) {
  const auto train = [&](bool overlaps) {
    auto strategy = make_strategy(MpiOptions{.overlap = overlaps});
    const auto x = strategy.distribute_values([](int rank) { return Token{rank}; });
    const auto outside = strategy.distribute_values([](int /*rank*/) { return Token{96}; });
    auto model = shard<in_shards>(strategy, nn::init<Model>(Key{0}));
    auto sgd = shard<in_shards>(strategy, optim::Sgd<Model>{});
    for (int step = 0; step < 2; ++step) strategy.run(descend, model, sgd, x, x);
    const long before = allocations;
    strategy.run(descend, model, sgd, x, x);
    EXPECT_EQ(allocations, before);
    if (overlaps) test::expect_error([&] { strategy.run(descend, model, sgd, x, outside); }, {"label 96"});
    strategy.run(descend, model, sgd, x, x);
    return unshard(strategy, model);
  };
  const auto expect_equal = [](const auto& a, const auto& b) {
    EXPECT_TRUE(std::equal(a.data(), a.data() + a.size(), b.data()));
  };
  const Model blocking = train(false);
  for_each_leaf(expect_equal, train(true), blocking);
}

TEST(Mpi, AFullyShardedStepOverlapsItsCollectivesAndSurvivesABadLabel) {
  expect_overlap_to_change_nothing([](const MpiOptions& options) { return Strategy<Cpu, Mpi>(options); });
}

TEST(Nested, AFullyShardedStepOverlapsItsCollectivesAndSurvivesABadLabel) {
  expect_overlap_to_change_nothing(
      [](const MpiOptions& options) { return Strategy<Cpu, Nested<Threads, Mpi>>(8, ThreadsOptions{}, options); });
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  // This fails the program if Weft has finalized what it did not start, or does so at exit.
  MPI_Finalize();
  return status;
}
