// Trains a two-layer network on Fashion-MNIST through parameter servers, with one slow worker and one that drops out.
#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <thread>
#include <vector>
#include <weft/parameter_server.hpp>
#include <weft/train/checkpoints.hpp>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/fashion_mnist_mlp.hpp"
#include "support/run_main.hpp"

using namespace weft;
namespace fashion = support::fashion_mnist;
using fashion::Batch, fashion::Example, fashion::Mlp;

#ifdef WEFT_EXAMPLE_MPI
using Link = Mpi;
#else
using Link = Threads;
#endif

constexpr auto loss_and_gradients = compile([](const Mlp& model, const Batch& batch) {
  return value_and_grad([](const Mlp& m, const Batch& b) { return mean(nn::cross_entropy(m(b.image), b.label)); })(
      model, batch);
});

double accuracy_of(const Mlp& model, const std::vector<Example>& examples) {
  Strategy<Cpu, Threads> alone(1);
  int correct = 0;
  for (const auto& batch : alone.distribute<Batch>(examples)) correct += fashion::count_correct(model, batch[0]).item();
  return correct / static_cast<double>(examples.size());
}

struct Options {
  int servers = 2;
  int workers = 3;
  std::string backend = support::backend_name;
  int steps = 5000;
  int max_staleness = -1;
  int delay = 5;
  bool drop_out = true;
  int seed = 0;
  std::string model_dir;
  std::string data = fashion::default_folder();
};

bool parse(Options& options, int argc, char** argv) {
  using train::between;
#ifdef WEFT_EXAMPLE_MPI
  options.servers = support::join_job() >= 5 ? 2 : 1;
  options.workers = 0;
#endif
  const train::Help help{
      "Trains a 784-128-10 network on Fashion-MNIST through parameter servers.",
      {{"servers", "that share the weights and the optimizer", between(1, 64)},
       {"workers", "that compute gradients; 0 means one for each core or spare MPI rank", between(0, 256)},
       {"backend", "of the workers, cpu or cuda; `./dev run` builds the one that it is given",
        train::fixed_when("built", "`./dev run NAME backend=cpu` and `backend=cuda` each build their own.")},
       {"steps", "updates in all, of 64 examples each", between(1, 1 << 30)},
       {"max_staleness", "the most updates that may overtake a step; -1 for no limit", between(-1, 1 << 30)},
       {"delay", "milliseconds that worker 1 loses in each step", between(0, 60'000)},
       {"drop_out", "whether the last of several workers leaves halfway"},
       {"seed", "of the weights and the order of examples", between(0, 1 << 30)},
       {"model_dir", "the folder for checkpoints, and to resume from; empty for none"},
       {"data", "the folder with the four IDX files", train::not_empty()}}};
  return train::parse_command_line(options, argc, argv, help);
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    if (!parse(options, argc, argv)) return;
    ParameterServerOptions cluster{.servers = options.servers, .workers = options.workers};
    if (options.max_staleness >= 0) cluster.max_staleness = options.max_staleness;
    ParameterServerStrategy<support::Backend, Link> strategy(cluster);

    const auto files = fashion::read(options.data);
    const auto [weights_key, order_key] = random::split(Key{options.seed});
    const auto variables = strategy.variables(nn::init<Mlp>(weights_key), optim::Adam<Mlp>{});
    const auto batches = strategy.per_worker_dataset<Batch>(fashion::examples_of(files.train), order_key);

    const int leaver = options.drop_out && strategy.workers() > 1 ? strategy.workers() - 1 : -1;
    const auto train_step = strategy.task([&](Worker<support::Backend>& worker, std::int64_t step) {
      const auto [loss, gradients] = worker.run(loss_and_gradients, worker.pull(variables), worker.next(batches));
      if (worker.index() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(options.delay));
      const float remaining = 1 - static_cast<float>(step) / static_cast<float>(options.steps);
      worker.push(variables, gradients, 1.5e-3f * remaining);
      // Leaving after the push is the hard case: it must not count, since the step will run again.
      if (worker.index() == leaver && step >= options.steps / 2) throw WorkerUnavailable("it was told to drop out");
      return loss.item();
    });

    strategy.coordinate([&](Coordinator& coordinator) {
      using train::entry;
      const std::vector<Example> test = fashion::examples_of(files.test);
      auto state = coordinator.read(variables);
      std::optional<train::Checkpoints> checkpoints;
      if (!options.model_dir.empty()) checkpoints.emplace(options.model_dir);
      if (checkpoints && checkpoints->restore(entry("model", state.model), entry("optimizer", state.optimizer))) {
        coordinator.assign(variables, state);
        std::printf("resuming after step %" PRId64 "\n", state.optimizer.step.item());
      }

      const std::int64_t first = state.optimizer.step.item();
      std::chrono::duration<double> training_time{};
      double accuracy = accuracy_of(state.model, test);
      for (std::int64_t step = first; step < options.steps;) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<Future<float>> losses;
        for (const auto end = std::min<std::int64_t>(step + 1000, options.steps); step < end; ++step) {
          losses.push_back(coordinator.schedule(train_step, step));
        }
        coordinator.join();
        training_time += std::chrono::steady_clock::now() - start;

        double total_loss = 0;
        for (const float loss : coordinator.fetch(losses)) total_loss += loss;
        state = coordinator.read(variables);
        if (checkpoints) checkpoints->save(step, entry("model", state.model), entry("optimizer", state.optimizer));
        accuracy = accuracy_of(state.model, test);
        std::printf("step %" PRId64 ": mean loss %.4f, test accuracy %.4f\n", step,
                    total_loss / static_cast<double>(losses.size()), accuracy);
        std::fflush(stdout);
      }

      // The optimizer's own count, from the servers, shows that each step was applied once.
      const std::int64_t applied = state.optimizer.step.item() - first;
      const TaskCounts counts = coordinator.counts();
      std::printf("test_accuracy=%.4f scheduled=%" PRId64 " completed=%" PRId64 " applied=%" PRId64 " retried=%" PRId64
                  " max_staleness=%" PRId64 " steps_per_second=%.0f\n",
                  accuracy, counts.scheduled, counts.completed, applied, counts.retried, counts.max_staleness,
                  applied > 0 ? static_cast<double>(applied) / training_time.count() : 0.);
    });
  });
}
