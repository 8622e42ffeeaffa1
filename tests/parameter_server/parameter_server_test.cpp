// The parameter server and its coordinator. It is also built for six MPI ranks with simulated GPUs, so tasks share
// nothing with the coordinator but files.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>
#include <weft/parameter_server.hpp>
#include <weft/train/checkpoints.hpp>

#include "io/scratch.hpp"
#include "support/backend.hpp"
#include "support/errors.hpp"

#ifdef WEFT_TEST_MPI
#include <weft/mpi.hpp>
#endif

namespace {

using namespace weft;
using namespace std::chrono_literals;
using test::expect_error;
using testing::ElementsAre;

#ifdef WEFT_TEST_MPI
using Cluster = ParameterServerStrategy<test::Backend, Mpi>;
const MpiOptions link_options{.timeout = 60s, .chunk_bytes = 1000};
#else
using Cluster = ParameterServerStrategy<test::Backend, Threads>;
const ThreadsOptions link_options{.timeout = 60s};
#endif
using Hand = Worker<test::Backend>;

/// Always six nodes.
Cluster cluster_of(ParameterServerOptions options = {.servers = 2}) {
  options.workers = 5 - options.servers;
  return Cluster(options, link_options);
}

void wait_until(FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the test waited in vain");
    std::this_thread::sleep_for(1ms);
  }
}

/// Tasks that `pass` it wait until it is open.
struct Gate {
  test::Scratch scratch;
  std::string path = (scratch.path / "gate").string();

  void open() const { test::write_file(path, ""); }
  static void pass(const std::string& gate) {
    wait_until([&] { return gate.empty() || std::filesystem::exists(gate); });
  }
};

/// `matrix` spans several chunks and servers, and `bias` is too short for a cut to be aligned by luck.
struct Model {
  Tensor<float, 3> bias;
  Frozen<Tensor<float, 3>> frozen;
  Tensor<float, 50, 101> matrix;
  Tensor<std::int32_t> count;
};

Model patterned(int seed) {
  Model model;
  const auto fill = [&]<class Leaf>(Leaf& leaf) {
    for (Index i = 0; i < Leaf::size(); ++i) {
      leaf.data()[i] = static_cast<typename Leaf::value_type>(2 * std::sin(static_cast<double>(++seed)));
    }
  };
  for_each_leaf(fill, model);
  return model;
}

std::vector<double> numbers_of(const auto& tree) {
  std::vector<double> numbers;
  const auto add = [&](const auto& leaf) {
    for (Index i = 0; i < leaf.size(); ++i) numbers.push_back(static_cast<double>(leaf.data()[i]));
  };
  for_each_leaf(add, tree);
  return numbers;
}

template <class Optimizer>
void expect_steps_as_on_the_host(Optimizer optimizer) {
  Cluster strategy = cluster_of({.servers = 3, .max_staleness = 0});
  Model model = patterned(0);
  const auto variables = strategy.variables(model, optimizer);
  const auto step = strategy.task([&](Hand& worker, int seed, std::optional<float> rate) {
    Model before = to(host, worker.pull(variables));
    worker.push(variables, test::place(patterned(seed)), rate);
    return before;
  });
  strategy.coordinate([&](Coordinator& coordinator) {
    const auto near = [](const auto& tree) { return testing::Pointwise(testing::DoubleNear(1e-5), numbers_of(tree)); };
    for (int seed = 1; seed <= 4; ++seed) {
      const std::optional<float> rate = seed == 3 ? std::optional(0.25f) : std::nullopt;
      EXPECT_THAT(numbers_of(coordinator.schedule(step, seed, rate).fetch()), near(model));
      if (rate) optimizer.learning_rate = *rate;
      compile([](Model& m, Optimizer& o, const Model& g) { o.update(m, g); })(model, optimizer, patterned(seed));
    }
    const auto state = coordinator.read(variables);
    EXPECT_THAT(numbers_of(state.model), near(model));
    EXPECT_THAT(numbers_of(state.optimizer), near(optimizer));
    EXPECT_EQ(numbers_of(state.model.frozen), numbers_of(patterned(0).frozen));
  });
}

TEST(ParameterServer, UpdatesAsEachOptimizerDoesOnTheHost) {
  expect_steps_as_on_the_host(optim::Sgd<Model>{.learning_rate = 0.1f, .momentum = 0.9f});
#ifndef WEFT_TEST_MPI
  expect_steps_as_on_the_host(optim::Adam<Model>{.learning_rate = 0.1f});
  expect_steps_as_on_the_host(optim::Nadam<Model>{.learning_rate = 0.1f});
#endif
  optim::AdamW<Model> decaying{.learning_rate = 0.1f, .weight_decay = 0.5f};
  decaying.decay_only([](std::string_view path, const Shape& /*shape*/) { return path != "matrix"; });
  expect_steps_as_on_the_host(decaying);
}

TEST(ParameterServer, BalancesBytesBySplittingALeaf) {
  Cluster strategy = cluster_of({.servers = 4});
  const auto variables = strategy.variables(Model{}, optim::Sgd<Model>{});
  constexpr Index planes = 2;
  constexpr Index total = planes * 4 * (3 + 50 * 101 + 3 + 1);
  Index held = 0;
  for (int server = 0; server < 4; ++server) {
    const Index lacking = server == 0 ? 4 * 3 : server == 3 ? 4 : 0;  // Only parameters have a velocity.
    EXPECT_LE(std::abs(variables.bytes_on(server) + lacking - total / 4), planes * 8);
    held += variables.bytes_on(server) + lacking;
  }
  EXPECT_EQ(held, total);
}

/// Each update adds 1 to every weight, so a weight says how many its server has applied.
struct Counter {
  using Weights = Tensor<float, 8>;
  ServerVariables<Weights, optim::Sgd<Weights>> variables;

  explicit Counter(Cluster& strategy)
      : variables(strategy.variables(Weights{}, optim::Sgd<Weights>{.learning_rate = 1.f})) {}

  /// Returns the least count that it pulled.
  int advance(Hand& worker) const {
    const std::vector<double> seen = numbers_of(to(host, worker.pull(variables)));
    worker.push(variables, Weights{-1, -1, -1, -1, -1, -1, -1, -1});
    return static_cast<int>(*std::ranges::min_element(seen));
  }

  void expect(Coordinator& coordinator, int updates) const {
    EXPECT_EQ(numbers_of(coordinator.read(variables).model), std::vector<double>(8, updates));
    EXPECT_EQ(coordinator.counts().applied, updates);
  }
};

TEST(ParameterServer, LetsOthersOvertakeASlowTaskUpToTheBound) {
  for (const std::optional<int> bound : {std::optional<int>(), std::optional(0), std::optional(3)}) {
    Cluster strategy = cluster_of({.servers = 2, .max_staleness = bound});
    const Counter counter(strategy);
    const auto step = strategy.task([&](Hand& worker, const std::string& before, const std::string& after) {
      Gate::pass(before);
      const int seen = counter.advance(worker);
      if (!after.empty()) test::write_file(after + ".pulled", "");
      Gate::pass(after);
      return seen;
    });
    strategy.coordinate([&](Coordinator& coordinator) {
      const Gate gate;
      const int overtakers = bound.value_or(20);
      const Future<int> slow = coordinator.schedule(step, "", gate.path);
      for (int i = 0; i < 20; ++i) coordinator.schedule(step, gate.path + ".pulled", "");
      wait_until([&] { return coordinator.counts().applied >= overtakers; });
      std::this_thread::sleep_for(50ms);
      counter.expect(coordinator, overtakers);
      gate.open();
      coordinator.join();
      counter.expect(coordinator, 21);
      EXPECT_EQ(slow.fetch(), 0);
      EXPECT_EQ(coordinator.counts().max_staleness, overtakers);
    });
  }
}

TEST(ParameterServer, ReadsAllServersBetweenTheSameUpdates) {
  Cluster strategy = cluster_of();
  const Counter counter(strategy);
  const auto step = strategy.task([&](Hand& worker) { counter.advance(worker); });
  strategy.coordinate([&](Coordinator& coordinator) {
    for (int i = 0; i < 200; ++i) coordinator.schedule(step);
    do {
      const std::vector<double> counts = numbers_of(coordinator.read(counter.variables).model);
      EXPECT_THAT(counts, testing::Each(counts[0]));
    } while (!coordinator.done());
    counter.expect(coordinator, 200);
  });
}

TEST(ParameterServer, RestoresACheckpointOnOtherServers) {
  using train::entry;
  const test::Scratch scratch;
  const train::Checkpoints checkpoints(scratch.path);
  std::vector<double> expected;
  for (const int servers : {2, 4, 1}) {
    Cluster strategy = cluster_of({.servers = servers});
    const auto variables = strategy.variables(patterned(servers), optim::AdamW<Model>{});
    const auto step = strategy.task([&](Hand& worker, int seed) { worker.push(variables, patterned(seed)); });
    strategy.coordinate([&](Coordinator& coordinator) {
      ServerState<Model, optim::AdamW<Model>> state{};
      if (checkpoints.restore(entry("model", state.model), entry("optimizer", state.optimizer))) {
        coordinator.assign(variables, state);
      } else {
        coordinator.schedule(step, 1).fetch();
        state = coordinator.read(variables);
        checkpoints.save(1, entry("model", state.model), entry("optimizer", state.optimizer));
      }
      coordinator.schedule(step, 2);
    });
    strategy.coordinate([&](Coordinator& coordinator) {
      const auto state = coordinator.read(variables);
      if (expected.empty()) expected = numbers_of(state);
      EXPECT_EQ(state.optimizer.step.item(), 2);
      EXPECT_THAT(numbers_of(state), testing::Pointwise(testing::DoubleNear(1e-6), expected));
    });
  }
}

struct Example {
  Tensor<float> x;
};
struct Batch {
  Tensor<float, 4> x;
};

std::vector<Example> numbered(int count) {
  std::vector<Example> examples(count);
  for (int i = 0; i < count; ++i) examples[i].x = i;
  return examples;
}

TEST(ParameterServer, TrainsWithACompiledStep) {
  using Mean = Tensor<double>;
  static constexpr auto gradient = compile([](const Mean& centre, const Batch& batch, const Tensor<double>& shift) {
    return grad([](const Mean& c, const Tensor<double, 4>& x) { return mean(square(x - c)); })(
        centre, cast<double>(batch.x) + shift);
  });
  Cluster strategy = cluster_of({.servers = 2, .max_staleness = 0});
  const auto variables = strategy.variables(Mean{}, optim::Sgd<Mean>{});
  const auto batches = strategy.per_worker_dataset<Batch>(numbered(12), Key{1});
  const auto step = strategy.task([&](Hand& worker, const Tensor<double>& shift, float rate) {
    worker.push(variables, worker.run(gradient, worker.pull(variables), worker.next(batches), shift), rate);
  });
  strategy.coordinate([&](Coordinator& coordinator) {
    // At these rates the weight is the mean of all batches so far.
    for (int i = 1; i <= 6; ++i) coordinator.schedule(step, 10., 0.5f / static_cast<float>(i));
    coordinator.join();
    EXPECT_NEAR(coordinator.read(variables).model.item(), 15.5, 1e-5);
  });
}

/// Each example is the number of other reads that were under way when its own began.
struct Watchful {
  std::atomic<int>* readers;

  static int size() { return 12; }
  Example operator[](Index /*i*/) const {
    const int others = (*readers)++;
    std::this_thread::sleep_for(2ms);
    --*readers;
    return {static_cast<float>(others)};
  }
};

TEST(Coordinator, LetsOneWorkerAtATimeReadADataset) {
  Cluster strategy = cluster_of();
  std::atomic<int> readers = 0;
  const auto batches = strategy.per_worker_dataset<Batch>(Watchful{&readers}, Key{7});
  const auto draw = strategy.task([&](Hand& worker) { return std::pair(worker.index(), worker.next(batches)); });
  strategy.coordinate([&](Coordinator& coordinator) {
    const std::vector draws{coordinator.schedule(draw), coordinator.schedule(draw), coordinator.schedule(draw)};
    for (const auto& drawn : draws) EXPECT_THAT(numbers_of(coordinator.fetch(drawn).second), ElementsAre(0, 0, 0, 0));
  });
}

TEST(Coordinator, GivesEachWorkerItsOwnExamplesInANewOrderEachPass) {
  Cluster strategy = cluster_of({.servers = 2, .max_staleness = 0});
  const std::vector<Example> examples = numbered(31);
  const auto batches = strategy.per_worker_dataset<Batch>(examples, Key{7});
  const auto draw = strategy.task([&](Hand& worker) { return std::pair(worker.index(), worker.next(batches)); });
  strategy.coordinate([&](Coordinator& coordinator) {
    std::map<int, std::vector<double>> drawn;
    for (int i = 0; i < 18; ++i) {
      const auto [worker, batch] = coordinator.fetch(coordinator.schedule(draw));
      for (const double x : numbers_of(batch)) drawn[worker].push_back(x);
    }
    ASSERT_EQ(drawn.size(), 3);
    for (const auto& [worker, all] : drawn) {
      std::vector<double> shard;
      for (int i = worker; i < 31; i += 3) shard.push_back(i);
      const std::vector first(all.begin(), all.begin() + std::ssize(shard));
      const std::vector second(all.begin() + std::ssize(shard), all.begin() + 2 * std::ssize(shard));
      EXPECT_TRUE(std::ranges::is_permutation(first, shard) && std::ranges::is_permutation(second, shard));
      EXPECT_TRUE(first != shard && first != second);
    }
  });
}

TEST(Coordinator, BlocksWithoutSpinningWhileTheQueueIsFull) {
  Cluster strategy = cluster_of({.servers = 2, .queue_capacity = 2});
  const auto hold = strategy.task([](Hand& /*worker*/, const std::string& gate) { Gate::pass(gate); });
  strategy.coordinate([&](Coordinator& coordinator) {
    const Gate gate;
    const Future<void> first = coordinator.schedule(hold, gate.path);
    std::thread eager([&] {
      for (int i = 1; i < 10; ++i) coordinator.schedule(hold, gate.path);
    });
    wait_until([&] { return coordinator.counts().scheduled >= 3 + 2; });
    const std::clock_t start = std::clock();
    std::this_thread::sleep_for(300ms);
    EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 10);
    EXPECT_EQ(coordinator.counts().scheduled, 3 + 2);
    EXPECT_FALSE(coordinator.done() || first.ready());
    gate.open();
    eager.join();
    coordinator.join();
    EXPECT_TRUE(coordinator.done() && first.ready());
    EXPECT_EQ(coordinator.counts().completed, 10);
  });
}

TEST(Coordinator, ReportsAnErrorOnceAndCancelsWhatIsQueued) {
  Cluster strategy = cluster_of();
  const Counter counter(strategy);
  const auto step = strategy.task([&](Hand& worker, const std::string& gate, bool fails) {
    counter.advance(worker);
    Gate::pass(gate);
    if (fails) throw std::logic_error("no good");
    if (!gate.empty()) std::this_thread::sleep_for(50ms);
  });
  for (const int call : {0, 1, 2}) {
    strategy.coordinate([&](Coordinator& coordinator) {
      const Gate gate;
      coordinator.assign(counter.variables, {{}, {.learning_rate = 1.f}});
      const auto bad = coordinator.schedule(step, gate.path, true);
      const auto running = coordinator.schedule(step, gate.path + "2", false);
      coordinator.schedule(step, gate.path + "2", false);
      const auto queued = coordinator.schedule(step, "", false);
      gate.open();
      expect_error([&] { bad.fetch(); }, {"task 0 failed on worker 0: no good"});
      EXPECT_THROW(queued.fetch(), TaskCancelled);
      expect_error([&] { queued.fetch(); }, {"task 3 was cancelled", "no good"});
      test::write_file(gate.path + "2", "");
      const auto next_call = [&] {
        if (call == 0) coordinator.schedule(step, "", false);
        if (call == 1) coordinator.join();
        if (call == 2) coordinator.done();
      };
      expect_error(next_call, {"task 0 failed on worker 0: no good"});
      EXPECT_TRUE(running.ready() && coordinator.done());
      counter.expect(coordinator, 2);
      coordinator.schedule(step, "", false).fetch();
      counter.expect(coordinator, 3);
      const TaskCounts counts = coordinator.counts();
      EXPECT_THAT((std::array{counts.scheduled, counts.completed, counts.failed, counts.cancelled}),
                  ElementsAre(5, 3, 1, 1));
    });
  }
}

TEST(Coordinator, CountsAPushOnceThoughItsWorkerLeavesOrFallsSilent) {
  Cluster strategy = cluster_of({.servers = 2, .task_timeout = 1s});
  const Counter counter(strategy);
  const auto step = strategy.task([&](Hand& worker, const std::string& gate) {
    counter.advance(worker);
    if (worker.index() == 0) throw WorkerUnavailable("preempted");
    if (worker.index() == 1) Gate::pass(gate);
    return worker.index();
  });
  strategy.coordinate([&](Coordinator& coordinator) {
    const Gate gate;
    std::vector<Future<int>> workers;
    workers.reserve(10);
    for (int i = 0; i < 10; ++i) workers.push_back(coordinator.schedule(step, gate.path));
    EXPECT_EQ(coordinator.fetch(workers), std::vector(10, 2));
    EXPECT_EQ(coordinator.counts().retried, 2);
    counter.expect(coordinator, 10);

    gate.open();
    int updates = 10;
    wait_until([&] { return ++updates, coordinator.schedule(step, "").fetch() == 1; });
    counter.expect(coordinator, updates);
  });
}

TEST(Coordinator, RebuildsTheValuesOfAWorkerThatReturns) {
  Cluster strategy = cluster_of({.servers = 4, .max_attempts = 3});
  const auto uses = strategy.per_worker([](const WorkerPlace& place) { return 100 * place.generation; });
  const auto use = strategy.task([&](Hand& worker, int least) {
    const int count = ++worker.local(uses);
    if (count < least) throw WorkerUnavailable("restarting", 20ms);
    return count;
  });
  strategy.coordinate([&](Coordinator& coordinator) {
    EXPECT_EQ(coordinator.schedule(use, 0).fetch(), 1);
    EXPECT_EQ(coordinator.schedule(use, 0).fetch(), 2);
    EXPECT_EQ(coordinator.schedule(use, 200).fetch(), 201);
    coordinator.schedule(use, 1'000'000);
    expect_error([&] { coordinator.join(); }, {"task 3 lost its worker 3 times", "restarting"});
  });
}

TEST(Coordinator, FailsWhenNoWorkerIsLeft) {
  Cluster strategy = cluster_of({.servers = 3, .task_timeout = 300ms});
  const auto leave = strategy.task([](Hand& worker, const std::string& gate) {
    if (worker.index() == 0) throw WorkerUnavailable("preempted");
    Gate::pass(gate);
  });
  const Gate gate;
  strategy.coordinate([&](Coordinator& coordinator) {
    for (int round = 0; round < 2; ++round) {
      coordinator.schedule(leave, gate.path);
      expect_error([&] { coordinator.join(); }, {"no worker left", "worker 1, which was silent for 300 ms"});
    }
    gate.open();
  });
}

TEST(Coordinator, ThrowsInEveryProcessAndLeavesItsFuturesSettled) {
  std::vector<Future<std::string>> futures;
  {
    Cluster strategy = cluster_of({.servers = 4});
    const auto echo = strategy.task([](Hand& /*worker*/, const std::string& word) {
      if (word.empty()) throw std::runtime_error("nothing to say");
      std::this_thread::sleep_for(300ms);
      return word;
    });
    expect_error([&] { strategy.coordinate([&](Coordinator& coordinator) { coordinator.schedule(echo, ""); }); },
                 {"nothing to say"});
    const auto give_up = [&](Coordinator& coordinator) {
      for (const char* word : {"one", "two"}) futures.push_back(coordinator.schedule(echo, word));
      throw Error("weft: given up");
    };
    expect_error([&] { strategy.coordinate(give_up); }, {"given up"});
    if (!strategy.is_coordinator()) return;
  }
  EXPECT_EQ(futures.at(0).fetch(), "one");
  EXPECT_THROW(futures.at(1).fetch(), TaskCancelled);
}

TEST(ParameterServer, RefusesMisuse) {
  expect_error([] { Cluster({.servers = 0}); }, {"servers must be at least 1, and is 0"});
  expect_error([] { cluster_of({.max_staleness = -1}); }, {"max_staleness must be at least 0"});
  expect_error([] { cluster_of({.queue_capacity = 0}); }, {"queue_capacity must be at least 1"});
  expect_error([] { cluster_of({.task_timeout = 0s}); }, {"task_timeout must be positive"});

  Cluster other = cluster_of();
  const Counter foreign(other);
  const auto nothing = [](Hand& /*worker*/) {};
  const auto foreign_task = other.task(nothing);
  Cluster strategy = cluster_of();
  const Counter counter(strategy);
  expect_error([&] { strategy.per_worker_dataset<Batch>(numbered(2), Key{0}); }, {"3 workers", "there are 2"});
  const auto misuse = strategy.task([&](Hand& worker, int how) {
    if (how == 0) foreign.advance(worker);
    worker.push(counter.variables, {}, how == 1 ? NAN : 1.f);
    counter.advance(worker);
  });
  strategy.coordinate([&](Coordinator& coordinator) {
    for (int how = 0; const char* cause : {"not made by this strategy", "must be finite", "only once"}) {
      coordinator.schedule(misuse, how++);
      expect_error([&] { coordinator.join(); }, {cause});
    }
    counter.expect(coordinator, 0);
    expect_error([&] { coordinator.schedule(foreign_task); }, {"this task was not made by this strategy"});
    expect_error([&] { strategy.task(nothing); }, {"before `coordinate`"});
    expect_error([&] { strategy.coordinate([](Coordinator& /*second*/) {}); }, {"one coordinator"});
  });
}

#ifdef WEFT_TEST_MPI
TEST(ParameterServer, RefusesProcessesThatDiffer) {
  expect_error([] { Cluster({.servers = 2, .workers = 2}); }, {"need 5 MPI ranks", "there are 6"});
  Cluster strategy({.servers = 2});
  EXPECT_EQ(strategy.workers(), 3);
  if (strategy.is_coordinator()) strategy.task([](Hand& /*worker*/) {});
  expect_error([&] { strategy.coordinate([](Coordinator& /*coordinator*/) { ADD_FAILURE(); }); },
               {"differ in their servers, variables or tasks"});
}
#endif

}  // namespace
