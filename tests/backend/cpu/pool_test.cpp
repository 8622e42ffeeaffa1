// Kernels that are large enough to be shared among threads.
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string_view>
#include <thread>
#include <tuple>

#include "support/errors.hpp"
#include "support/inputs.hpp"
#include "weft/strategy/strategy.hpp"
#include "weft/tensor/indexing.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace {

using namespace weft;
using namespace test;

/// The smallest transport: one replica, on the calling thread. It gets all of the process's threads.
class Solo : public Communicator {
 public:
  explicit Solo(const Topology& topology) : Communicator(topology, 0) {}
  static int local_replicas() { return 1; }
  static int first_rank() { return 0; }
  void run(ReplicaJob job) { job(0, *this); }
  void perform(const Collective& /*call*/) override { ADD_FAILURE() << "these steps have no collective"; }
};

struct Pool : testing::Test {
  static Strategy<Cpu, Solo> with_threads(const char* count) {
    setenv("WEFT_THREADS", count, 1);
    return Strategy<Cpu, Solo>(1);
  }
  ~Pool() override { unsetenv("WEFT_THREADS"); }
};

using Large = Tensor<float, 1031, 1040>;

TEST_F(Pool, TheNumberOfThreadsChangesNoBit) {
  const auto each_kind_of_kernel = compile([](const Large& x, const Tensor<std::int32_t, 1040>& bins) {
    return std::tuple(x * x, sum<1>(x), sum<0>(x), sum(x), matmul(x, transpose(slice<0, 0, 16>(x))),
                      matmul(transpose(slice<1, 0, 16>(x)), x), scatter_add<1>(zeros<float, 1031, 16>(), bins, x));
  });
  const Large x = reals<float, 1031, 1040>(1);
  const auto bins = whole_numbers<std::int32_t, 1040>(2, 0, 15);
  const auto alone = *with_threads("1").run(each_kind_of_kernel, x, bins);
  for (const char* threads : {"2", "3", "7"}) {
    for_each_leaf([](const Elements& a, const Elements& b) { expect_same(a, b); },
                  *with_threads(threads).run(each_kind_of_kernel, x, bins), alone);
  }
}

std::mutex mutex;
std::set<std::thread::id> workers;

struct NoteThreadOp {
  static constexpr std::string_view name = "note_thread";
  static auto value(auto x) {
    const std::scoped_lock lock(mutex);
    workers.insert(std::this_thread::get_id());
    return x;
  }
};

TEST_F(Pool, OnlyLargeKernelsAreShared) {
  const auto threads_used = [](const auto& x) {
    workers.clear();
    with_threads("3").run(compile([](const auto& v) { return elementwise<NoteThreadOp>(v); }), x);
    return workers.size();
  };
  EXPECT_EQ(threads_used(Large()), 3U);
  EXPECT_EQ(threads_used(Tensor<float, 16384>()), 1U);
}

TEST_F(Pool, CallersThatFindTheSharedThreadsBusyWorkAlone) {
  const Large x = whole_numbers<float, 1031, 1040>(1);
  const Elements given = x;
  const auto work = [&] {
    for (int i = 0; i < 3; ++i) expect_flat(eval(x * x), [&](Index at) { return given[at] * given[at]; });
  };
  const std::jthread other(work);
  work();
}

TEST_F(Pool, RefusesASettingThatIsNoCount) {
  for (const char* setting : {"0", "two", "3x"}) {
    expect_error([&] { with_threads(setting); }, {"WEFT_THREADS", setting, "from 1 to"});
  }
}

}  // namespace
