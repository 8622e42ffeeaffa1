// A step allocates nothing after its first call. This program replaces `operator new` and `malloc` to count.
#include <gtest/gtest.h>
#include <tuple>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>
#include <vector>

#include "weft/linalg.hpp"

namespace {

std::atomic<int> allocations = 0;

void* counted(std::size_t bytes, std::align_val_t alignment) {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  void* const memory = std::aligned_alloc(unit, (bytes / unit + 1) * unit);
  if (memory == nullptr) std::abort();
  return memory;
}

}  // namespace

#ifdef __GLIBC__
// Eigen calls this one.
extern "C" void* malloc(std::size_t size) noexcept { return counted(size, std::align_val_t{16}); }
#endif

// The array and nothrow forms call these. They are not inlined, so that g++ does not see `free` meet `new`.
[[gnu::noinline]] void* operator new(std::size_t bytes) { return counted(bytes, std::align_val_t{16}); }
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t unit) { return counted(bytes, unit); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }

namespace {

using namespace weft;

int allocations_in(FunctionRef<void()> action) {
  const int before = allocations;
  action();
  return allocations - before;
}

using Model = nn::Linear<16, 16, float, nn::Bias::no>;

struct Example {
  Tensor<float, 16> input;
  std::int32_t label;
};

struct Batch {
  Tensor<float, 4, 16> input;
  Tensor<std::int32_t, 4> label;
  Tensor<bool, 4> valid;
};

constexpr auto loss_of = [](const Model& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.input), batch.label), batch.valid);
};

constexpr auto train_step = compile([](Model& model, optim::Sgd<Model>& sgd, const Batch& batch) {
  auto [loss, grads] = value_and_grad(loss_of)(model, batch);
  sgd.update(model, grads);
  return loss;
});

TEST(Allocation, TheCounterSeesBothPartsOfATensor) {
  EXPECT_EQ(allocations_in([] { static const Tensor<float, 4> kept; }), 2);
}

TEST(Allocation, AStepAloneMakesNoneWhetherOrNotItsResultIsKept) {
  Model model;
  optim::Sgd<Model> sgd;
  const Batch batch;
  Tensor<float> loss = train_step(model, sgd, batch);
  const auto steps = [&] {
    for (int i = 0; i < 4; ++i) loss = train_step(model, sgd, batch);
    for (int i = 0; i < 4; ++i) train_step(model, sgd, batch);
  };
  EXPECT_EQ(allocations_in(steps), 0);
}

TEST(Allocation, ALoopMakesNone) {
  using Row = Tensor<float, 3>;
  constexpr auto totals = compile([](const Tensor<float, 5, 3>& xs) {
    return scan([](const Row& total, const Row& x) { return std::pair(total + x, total); }, Row(), xs).second;
  });
  const Tensor<float, 5, 3> xs;
  totals(xs);
  EXPECT_EQ(allocations_in([&] { totals(xs); }), 0);
}

TEST(Allocation, FactorizationsMakeNone) {
  using Square = Tensor<float, 70, 70>;
  constexpr auto factor = compile([](const Square& a) {
    return std::tuple(linalg::cholesky(a), linalg::inverse(a), linalg::qr(a), linalg::eigh(a));
  });
  const Square a = eye<float, 70>() + 1;
  factor(a);
  EXPECT_EQ(allocations_in([&] { factor(a); }), 0);
}

TEST(Allocation, ASmallExpressionThatIsAssignedMakesNone) {
  const Tensor<float, 6, 6> a = ones<float, 6, 6>();
  Tensor<float, 6, 6> c;
  EXPECT_EQ(allocations_in([&] { c = a + 2 * a; }), 0);
  EXPECT_EQ(c(5, 5), 3);
}

TEST(Allocation, AStepOnReplicasMakesNoneAndNeitherDoesItsBatch) {
  for (const int replicas : {1, 3}) {
    Strategy<Cpu, Threads> strategy(replicas);
    auto model = strategy.replicate(Model{});
    auto sgd = strategy.replicate(optim::Sgd<Model>{});
    auto batches = strategy.distribute<Batch>(std::vector<Example>(99), {.shuffle = Key{0}});
    auto loss = strategy.run(train_step, model, sgd, batches[0]);
    const auto steps = [&] {
      for (const auto& batch : batches) loss = strategy.run(train_step, model, sgd, batch);
    };
    EXPECT_EQ(allocations_in(steps), 0);
  }
}

}  // namespace
