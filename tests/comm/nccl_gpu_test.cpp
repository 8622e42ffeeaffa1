// The `Nccl` transport, without tensors or a back end.
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <limits>
#include <stdexcept>
#include <weft/comm/threads/transport.hpp>

#include "nccl_fixture.hpp"
#include "support/gpus.hpp"

namespace test::nccl {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::StartsWith;

static_assert(weft::Transport<Nccl>);

constexpr Reduction reductions[] = {Reduction::sum, Reduction::product, Reduction::min, Reduction::max};

using Bytes = std::vector<std::uint8_t>;

/// Small values of both signs, so that no order of operations rounds.
Bytes sample(DType type, Index count, int seed) {
  Bytes bytes(count * size_of(type));
  detail::with_type(type, [&]<class T>(std::type_identity<T> /*type*/) {
    for (Index at = 0; at < count; ++at) {
      const T value = detail::element_from<T>((at * (seed % 9 + 1) + seed) % 11 - 4);
      std::memcpy(&bytes[at * sizeof value], &value, sizeof value);
    }
  });
  return bytes;
}

/// Every kind of call, without its segments.
std::vector<Collective> calls_over(MeshAxes axes, int members) {
  std::vector<Collective> calls;
  for (const Reduction reduction : reductions) {
    calls.push_back({{}, reduction, axes, Operation::all_reduce});
    calls.push_back({{}, reduction, axes, Operation::reduce_scatter});
  }
  const auto add = [&](Operation operation) -> Collective& {
    return calls.emplace_back(Collective{{}, Reduction::sum, axes, operation});
  };
  add(Operation::all_gather);
  add(Operation::all_to_all);
  for (const int receiver : {Collective::everyone, 0, members - 1}) {
    add(Operation::broadcast).root = members - 1;
    calls.back().receiver = receiver;
  }
  add(Operation::permute).route = Route::shift(1);
  if (members == 3) add(Operation::permute).route = Route::from({2, 1, 0});
  return calls;
}

enum class Way { blocking, enqueued };

/// The inputs and outputs that `call` leaves, given an empty array and then one of each element type and two of some.
std::vector<Bytes> outcome_of(Collective call, Communicator& link, Way way) {
  constexpr int types = static_cast<int>(DType::f64) + 1;
  const int members = link.topology().group_size(call.axes);
  const bool ordering = call.reduction == Reduction::min || call.reduction == Reduction::max;
  auto* const gpu = way == Way::enqueued ? dynamic_cast<DeviceCommunicator*>(&link) : nullptr;
  std::deque<Bytes> arrays;
  std::deque<OnGpu<std::uint8_t>> copies;
  const auto place = [&](const Bytes& bytes) -> void* {
    return gpu != nullptr ? copies.emplace_back(bytes).data() : arrays.emplace_back(bytes).data();
  };

  std::vector<Segment> segments{{nullptr, nullptr, 0, DType::i32}};
  for (int i = 0; i < types + 2; ++i) {
    const auto type = static_cast<DType>(std::min(i, 2 * types - 2 - i));
    const bool needs_scratch = (reduces(call.operation) && detail::reduction_type(type) != type) ||
                               (call.operation == Operation::reduce_scatter && ordering && is_float(type));
    if (way == Way::enqueued && needs_scratch) continue;
    const Index count = 1 + 7 * i;
    void* const input = place(sample(type, count * (reads_all_blocks(call.operation) ? members : 1), link.rank() + i));
    void* output = input;
    if (!works_in_place(call.operation) || i % 2 == 0) {
      output = place(sample(type, count * (writes_all_blocks(call.operation) ? members : 1), 5));
    }
    const bool may_decline =
        way == Way::blocking || link.topology().index_in_group(link.rank(), call.axes) == call.root;
    if (call.operation == Operation::broadcast && may_decline && (i + link.rank()) % 3 == 0) output = nullptr;
    segments.push_back({input, output, count, type});
  }
  call.segments = segments;
  gpu != nullptr ? step(*gpu, call) : link.perform(call);
  for (const auto& copy : copies) arrays.push_back(copy.values());
  return {arrays.begin(), arrays.end()};
}

void expect_same_bits_as_threads(const Topology& topology, const NcclOptions& options = {}) {
  NcclOrSkip transport(topology, options);
  std::vector<std::deque<std::vector<Bytes>>> expected(topology.replicas());
  const auto for_each_call = [&](const auto& f) {
    for (MeshAxes axes = 0; axes <= topology.all_axes(); ++axes) {
      for (const Collective& call : calls_over(axes, topology.group_size(axes))) {
        for (const Way way : {Way::blocking, Way::enqueued}) f(call, way);
      }
    }
  };
  Threads(topology).run([&](int rank, Communicator& link) {
    for_each_call([&](const Collective& call, Way way) { expected[rank].push_back(outcome_of(call, link, way)); });
  });
  transport.run([&](int rank, Communicator& link) {
    for_each_call([&](const Collective& call, Way way) {
      EXPECT_TRUE(outcome_of(call, link, way) == expected[rank].front())
          << call.describe() << (way == Way::enqueued ? ", enqueued," : "") << " on replica " << rank;
      expected[rank].pop_front();
    });
  });
}

TEST(SameBitsAsThreads, OnOneReplica) { expect_same_bits_as_threads(line_of(1)); }
TEST(SameBitsAsThreads, OnOneReplicaInChunks) { expect_same_bits_as_threads(line_of(1), {.chunk_bytes = 500}); }
TEST(SameBitsAsThreads, OnTwoReplicas) { expect_same_bits_as_threads(line_of(2)); }
TEST(SameBitsAsThreads, OnThreeReplicasInChunks) { expect_same_bits_as_threads(line_of(3), {.chunk_bytes = 999}); }
TEST(SameBitsAsThreads, OverEverySetOfAxes) { expect_same_bits_as_threads(Topology({2, 2})); }

TEST(Values, IntegersKeepTheirSignAndWrap) {
  NcclOrSkip transport(line_of(2));
  on_each(transport, [](DeviceCommunicator& link) {
    constexpr std::uint64_t largest = std::numeric_limits<std::uint64_t>::max();
    const bool first = link.rank() == 0;
    EXPECT_THAT(reduced<std::uint64_t>(link, {first ? largest : 1}, Reduction::max), ElementsAre(largest));
    EXPECT_THAT(reduced(link, std::vector<std::uint8_t>(65, first ? 200 : 100)), Each(44));
  });
}

template <class T>
void expect_nan_is_kept(DeviceCommunicator& link) {
  constexpr T nan = std::numeric_limits<T>::quiet_NaN();
  constexpr T inf = std::numeric_limits<T>::infinity();
  const OnGpu<T> input(link.rank() == 0 ? std::vector<T>{nan, 1, -nan, -inf, -2}
                                        : std::vector<T>{1, nan, inf, inf, -3});
  const OnGpu<T> output(std::vector<T>(5));
  step(link, input.into(output), Reduction::max);
  EXPECT_THAT(output.values(), ElementsAre(IsNan(), IsNan(), IsNan(), inf, -2));
  step(link, input.in_place(), Reduction::min);
  EXPECT_THAT(input.values(), ElementsAre(IsNan(), IsNan(), IsNan(), -inf, -3));

  const std::vector<T> blocks = link.rank() == 0 ? std::vector<T>{nan, -1, 4, -1} : std::vector<T>{4, -2, nan, -2};
  std::vector<T> own(2);
  const Segment scattered{blocks.data(), own.data(), 2, dtype_of<T>};
  link.perform({{&scattered, 1}, Reduction::max, 1, Operation::reduce_scatter});
  EXPECT_THAT(own, ElementsAre(IsNan(), -1));
}

TEST(Values, MinAndMaxKeepANan) {
  NcclOrSkip transport(line_of(2));
  on_each(transport, expect_nan_is_kept<float>);
  on_each(transport, expect_nan_is_kept<double>);
}

TEST(Values, HalvesAccumulateInFloat) {
  NcclOrSkip transport(line_of(3));
  on_each(transport, [](DeviceCommunicator& link) {
    const bool first = link.rank() == 0;
    EXPECT_EQ(static_cast<float>(reduced<half>(link, {half(first ? 2048.f : 1.f)})[0]), 2050);
    EXPECT_EQ(static_cast<float>(reduced<bfloat16>(link, {bfloat16(first ? 256.f : 1.f)})[0]), 258);
  });
}

TEST(Values, OneReplicaWritesAllOfItsOutput) {
  NcclOrSkip transport(line_of(1));
  on_each(transport, [](DeviceCommunicator& link) {
    const OnGpu ones(std::vector(4097, 1.f));
    const OnGpu output(std::vector(4097, -1.f));
    step(link, ones.into(output));
    EXPECT_THAT(output.values(), Each(1.f));
  });
}

void expect_staging(int replicas) {
  NcclOrSkip transport(line_of(replicas));
  on_each(transport, [&](DeviceCommunicator& link) {
    const std::vector<float> host_input{1, 2};
    std::vector<float> host_output(3);
    const OnGpu<float> device_input({3, 4, 5});
    const OnGpu<float> device_output({0, 0});
    const Segment segments[] = {{host_input.data(), device_output.data(), 2, DType::f32},
                                {nullptr, nullptr, 0, DType::i32},
                                {device_input.data(), host_output.data(), 3, DType::f32}};
    link.perform({segments, Reduction::sum, 1});
    link.perform({{}, Reduction::sum, 1});
    EXPECT_THAT(device_output.values(), ElementsAre(replicas, 2 * replicas));
    EXPECT_THAT(host_output, ElementsAre(3 * replicas, 4 * replicas, 5 * replicas));
    EXPECT_THAT(device_input.values(), ElementsAre(3, 4, 5));
  });
}

TEST(HostAndDeviceSegmentsMix, OnOneReplica) { expect_staging(1); }
TEST(HostAndDeviceSegmentsMix, OnTwoReplicas) { expect_staging(2); }

TEST(Graphs, ReplayACollective) {
  NcclOrSkip transport(line_of(2));
  on_each(transport, [](DeviceCommunicator& link) {
    const OnGpu<float> x({1, 3});
    step(link, x.in_place());
    CapturedSum sum(link, x.in_place());
    for (int replay = 0; replay < 3; ++replay) sum.run();
    EXPECT_THAT(x.values(), ElementsAre(16, 48));
  });
}

/// A lone replica never calls NCCL, so this is all of NCCL that a machine with one GPU can try.
TEST(Connections, OpenLaunchCloseAndAbortOnOneGpu) {
  const detail::nccl::Watchdog watchdog(std::chrono::seconds(60));
  detail::nccl::Connections connections(line_of(1), 0, watchdog);
  const cuda::Stream stream = cuda::make_stream();
  for (const bool orderly : {true, false, true}) {
    connections.open(connections.make_id());
    const OnGpu<float> input({-1.5f, std::nanf(""), 2});
    const OnGpu<float> output({0, 0, 0});
    const Segment segment = input.into(output);
    for (const Reduction reduction : reductions) {
      const Collective call{{&segment, 1}, reduction, 1};
      detail::nccl::LocalCall(call, line_of(1), 0).enqueue(connections, stream.get());
      cuda::check(cudaStreamSynchronize(stream.get()), "testing");
      EXPECT_THAT(output.values(), ElementsAre(-1.5f, IsNan(), 2));
    }
    for (const Operation operation : {Operation::all_gather, Operation::reduce_scatter, Operation::all_to_all,
                                      Operation::broadcast, Operation::permute}) {
      const OnGpu<float> received({0, 0, 0});
      const Segment moved = input.into(received);
      const Collective call{{&moved, 1}, Reduction::sum, 1, operation};
      detail::nccl::LocalCall(call, line_of(1), 0).enqueue(connections, stream.get());
      cuda::check(cudaStreamSynchronize(stream.get()), "testing");
      EXPECT_THAT(received.values(), ElementsAre(-1.5f, IsNan(), 2)) << name_of(operation);
    }
    orderly ? connections.close() : connections.abort();
    EXPECT_FALSE(connections.is_open());
  }
}

/// Replica 0 sums four floats, and replica 1 does `other`.
void expect_disagreement(const auto& other, const std::string& words) {
  NcclOrSkip transport(line_of(2));
  std::vector<float> values(4, 1.f);
  const Segment segment = in_place(values);
  const auto job = [&](DeviceCommunicator& link) {
    link.rank() == 0 ? link.perform({{&segment, 1}, Reduction::sum, 1}) : static_cast<void>(other(link));
  };
  EXPECT_THAT(error_of([&] { on_each(transport, job); }),
              AllOf(StartsWith("weft: "), HasSubstr("replica 0 called all_reduce(sum, f32[4])"), HasSubstr(words)));
  EXPECT_THAT(values, Each(1.f));
  expect_usable(transport);
}

TEST(Mismatch, OfCounts) {
  expect_disagreement([](auto& link) { reduced(link, std::vector<float>(6)); }, "1 called all_reduce(sum, f32[6])");
}

TEST(Mismatch, OfTypesThatTravelAlike) {
  expect_disagreement([](auto& link) { reduced(link, std::vector<half>(4)); }, "1 called all_reduce(sum, f16[4])");
}

TEST(Mismatch, OfOperations) {
  expect_disagreement([](auto& link) { reduced(link, std::vector<float>(4), Reduction::max); }, "all_reduce(max");
}

TEST(Mismatch, OfABlockingCallAndAStep) {
  expect_disagreement([](auto& link) { step(link, OnGpu(std::vector<float>(4)).in_place()); }, "in a compiled step");
}

TEST(Mismatch, OfAReplicaThatReturnsEarly) {
  expect_disagreement([](auto& /*link*/) {}, "replica 1 returned without calling it");
}

TEST(Mismatch, OfVariants) {
  NcclOrSkip transport(line_of(2));
  EXPECT_THAT(error_of([&] { on_each(transport, [](auto& link) { link.agree({}, link.rank(), 0); }); }),
              AllOf(HasSubstr("variant 0"), HasSubstr("variant 1")));
}

TEST(Choices, InCommonAreThoseOfEveryReplica) {
  NcclOrSkip transport(line_of(3));
  on_each(transport,
          [](DeviceCommunicator& link) { EXPECT_EQ(link.agree({}, 0, 0b11111U ^ 1U << link.rank()), 0b11000U); });
}

TEST(Failure, BeforeACollectiveReachesTheCaller) {
  NcclOrSkip transport(line_of(2));
  const auto job = [](DeviceCommunicator& link) {
    if (link.rank() == 1) throw std::out_of_range("mine");
    reduced<int>(link, {1});
  };
  EXPECT_THROW(on_each(transport, job), std::out_of_range);
  expect_usable(transport);
}

TEST(Failure, AfterAgreeingAbortsThePeers) {
  NcclOrSkip transport(line_of(2));
  expect_usable(transport);
  const auto job = [](DeviceCommunicator& link) {
    const OnGpu<float> x({1});
    const Segment segment = x.in_place();
    if (link.rank() == 0) return step(link, segment);
    const Collective call{{&segment, 1}, Reduction::sum, 1};
    link.agree({&call, 1}, 0, 0);
    throw std::out_of_range("mine");
  };
  EXPECT_THROW(on_each(transport, job), std::out_of_range);
  expect_usable(transport);
}

TEST(Devices, AreThoseAskedForAndTheCallerGetsItsOwnBack) {
  NcclOrSkip transport(line_of(2), {.devices = {1, 0}});
  on_each(transport, [](DeviceCommunicator& link) {
    EXPECT_EQ(link.device(), 1 - link.rank());
    EXPECT_EQ(cuda::current_device(), link.device());
  });
  EXPECT_EQ(cuda::current_device(), 0);
  EXPECT_THAT(error_of([&] { on_each(transport, [](auto& /*link*/) { detail::fail("mine"); }); }), "weft: mine");
  EXPECT_EQ(cuda::current_device(), 0);
  expect_usable(transport);
}

TEST(Devices, MustSuffice) {
  const int present = cuda::device_count();
  EXPECT_THAT(
      error_of([&] { Nccl{line_of(present + 1)}; }),
      StartsWith(detail::text("weft: ", present + 1, " replicas need a GPU each, but this process sees ", present)));
  EXPECT_THAT(error_of([&] { Nccl(line_of(1), {.devices = {present}}); }), StartsWith("weft: there is no GPU"));
  EXPECT_THAT(error_of([] { Nccl(line_of(1), {.devices = {0, 0}}); }), HasSubstr("names 2 GPUs for 1 replicas"));
}

}  // namespace
}  // namespace test::nccl
