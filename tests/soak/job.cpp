// The training job that faults.sh disturbs. It ends by printing its step and a checksum of its weights.
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <string>
#include <thread>
#include <weft/mpi.hpp>
#include <weft/train.hpp>

#include "soak/quadrants.hpp"

namespace {

using namespace weft;
using namespace test::quadrants;

struct Config {
  bool mpi = false;
  std::filesystem::path pids;  ///< A file to which each process adds its number.
  bool dawdle = false;         ///< One replica is late for every step, so a fault mostly finds the other waiting.
  bool poison = false;         ///< One example is NaN, from the second epoch that this job opens.
  train::LoopOptions loop{.checkpoint_interval = 30, .progress = false};
};

constexpr std::chrono::seconds timeout{2};

template <class Replicas>
void train_on(Replicas& strategy, const Config& config) {
  std::ofstream(config.pids, std::ios::app) << getpid() << '\n';
  std::vector<Example> examples = make_examples(1590);
  auto model = strategy.replicate(nn::init<Mlp>(Key{strategy.first_rank()}));
  auto adam = strategy.replicate(optim::Adam<Mlp>{});
  auto mean = strategy.local_variable(metrics::Mean{});
  int opened = 0;
  const auto data = [&](std::int64_t epoch, const DataPosition& start) {
    if (config.poison && ++opened == 2) examples[7].point(0) = std::numeric_limits<float>::quiet_NaN();
    return strategy.template distribute<Batch>(examples, {.shuffle = Key{epoch}, .start = start});
  };
  const auto step = [&](const auto& batch) {
    strategy.run([&] {
      if (config.dawdle && replica_index() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      barrier();
    });
    strategy.run(train_step, model, adam, mean, batch);
  };
  const train::LoopResult result =
      train::fit(strategy, config.loop, train::Task{data, step}, train::entry("model", model),
                 train::entry("adam", adam), train::entry("mean", mean));
  const std::uint64_t checksum = detail::digest_of_tensors(*model);
  if (strategy.first_rank() == 0) std::cout << "step=" << result.step << " weights=" << checksum << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  Config config;
  if (!train::configure(config, argc, argv, {})) return 0;
  if (config.mpi) {
    Strategy<Cpu, Mpi> strategy(2, MpiOptions{.timeout = timeout});
    train_on(strategy, config);
  } else {
    Strategy<Cpu, Threads> strategy(2, ThreadsOptions{.timeout = timeout});
    train_on(strategy, config);
  }
} catch (const std::exception& error) {
  std::cerr << std::string(error.what()) + '\n';
  return 1;
}
