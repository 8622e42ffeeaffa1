// The transport between threads, on plain arrays: what it combines, and how it fails.
#include "weft/comm/threads/transport.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/errors.hpp"

namespace {

using namespace weft;
using test::expect_error;

using Array = std::vector<std::int32_t>;

void all_reduce(Communicator& link, Array& array, MeshAxes axes = 1, Reduction reduction = Reduction::sum,
                DType type = DType::i32) {
  const Segment segment{array.data(), array.data(), std::ssize(array), type};
  link.perform({{&segment, 1}, reduction, axes});
}

void expect_usable(Threads& threads) {
  threads.run([&](int /*local*/, Communicator& link) {
    Array ones(3, 1);
    all_reduce(link, ones);
    EXPECT_EQ(ones, Array(3, threads.local_replicas()));
  });
}

TEST(Threads, SumsSegmentsOfAnyLengthOnEightReplicasRoundAfterRound) {
  Threads threads(Topology({8}));
  threads.run([](int rank, Communicator& link) {
    for (int length = 0; length < 1200; length += 37) {
      Array in_place(length), input(length + 1), output(length + 1, -1);
      for (int i = 0; i < length; ++i) in_place[i] = rank * i;
      for (int i = 0; i <= length; ++i) input[i] = rank + i;
      const Segment segments[] = {{in_place.data(), in_place.data(), length, DType::i32},
                                  {input.data(), output.data(), length + 1, DType::i32}};
      link.perform({segments, Reduction::sum, 1});
      int wrong = 0;
      for (int i = 0; i < length; ++i) wrong += in_place[i] != 28 * i;
      for (int i = 0; i <= length; ++i) wrong += output[i] != 28 + 8 * i || input[i] != rank + i;
      EXPECT_EQ(wrong, 0) << "at length " << length;
    }
  });
}

TEST(Threads, HalvesAccumulateInFloat) {
  Threads(Topology({3})).run([](int rank, Communicator& link) {
    half value(rank == 0 ? 2048.f : 1.f);
    const Segment segment{&value, &value, 1, DType::f16};
    link.perform({{&segment, 1}, Reduction::sum, 1});
    EXPECT_EQ(static_cast<float>(value), 2050);
  });
}

TEST(Threads, CombinesOnlyAlongTheGivenAxesOfAMesh) {
  Threads(Topology({2, 3})).run([](int rank, Communicator& link) {
    const int members[] = {1 << rank, 0b001001 << rank % 3, 0b000111 << rank / 3 * 3, 0b111111};
    for (MeshAxes axes = 0; axes < 4; ++axes) {
      Array bits(200, 1 << rank);
      all_reduce(link, bits, axes);
      EXPECT_EQ(bits, Array(200, members[axes]));
    }
  });
}

TEST(Threads, EachReplicaKeepsOneThreadOfItsOwn) {
  Threads threads(Topology({4}));
  std::vector<std::thread::id> ids(4);
  threads.run([&](int rank, Communicator& /*link*/) { ids[rank] = std::this_thread::get_id(); });
  threads.run([&](int rank, Communicator& /*link*/) { EXPECT_TRUE(ids[rank] == std::this_thread::get_id()); });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 4U);
}

TEST(Threads, CallsThatDisagreeAreBothNamedAndWriteNothing) {
  Threads threads(Topology({3}));
  const auto expect_refused = [&](int count, MeshAxes axes, Reduction reduction, DType type, const char* odd_call) {
    std::vector<Array> arrays{Array(4, 1), Array(4, 1), Array(count, 1)};
    const std::vector<Array> before = arrays;
    const auto job = [&](int rank, Communicator& link) {
      rank < 2 ? all_reduce(link, arrays[rank]) : all_reduce(link, arrays[rank], axes, reduction, type);
    };
    expect_error([&] { threads.run(job); }, {"replica 0 called all_reduce(sum, i32[4])", "replica 2 called", odd_call});
    EXPECT_EQ(arrays, before);
    expect_usable(threads);
  };
  expect_refused(6, 1, Reduction::sum, DType::i32, "all_reduce(sum, i32[6])");
  expect_refused(4, 1, Reduction::sum, DType::f32, "all_reduce(sum, f32[4])");
  expect_refused(4, 1, Reduction::max, DType::i32, "all_reduce(max, i32[4])");
  expect_refused(4, 0, Reduction::sum, DType::i32, "mesh axes {}");
}

TEST(Threads, AReplicaThatReturnsEarlyIsNamed) {
  Threads threads(Topology({2}));
  const auto job = [](int rank, Communicator& link) {
    Array array(4);
    all_reduce(link, array);
    if (rank == 0) all_reduce(link, array);
  };
  expect_error([&] { threads.run(job); }, {"replica 0 called all_reduce(sum, i32[4])", "replica 1 returned"});
  expect_usable(threads);
}

TEST(Threads, TheCallerGetsTheExceptionOfWhicheverReplicaThrew) {
  Threads threads(Topology({8}));
  for (int round = 0; round < 64; ++round) {
    const auto job = [&](int rank, Communicator& link) {
      Array array(4);
      if (rank == round % 8) throw std::domain_error("the user's own");
      all_reduce(link, array);
    };
    EXPECT_THROW(threads.run(job), std::domain_error);
    expect_usable(threads);
  }
}

TEST(Threads, AReplicaThatSwallowsAFailureCannotPairWithALaterCall) {
  Threads threads(Topology({2}));
  threads.run([](int rank, Communicator& link) {
    Array array(4);
    for (int i = 0; i < 3 && rank == 0; ++i) expect_error([&] { all_reduce(link, array); }, {"replica 1 returned"});
  });
  expect_usable(threads);
}

TEST(Threads, RefusesToRunFromWithinARun) {
  Threads threads(Topology({2}));
  expect_error([&] { threads.run([&](int /*local*/, Communicator& /*link*/) { expect_usable(threads); }); },
               {"already running"});
  expect_usable(threads);
}

}  // namespace
