// Trains a two-layer network on Fashion-MNIST across replicas, through one step that the compiler has fused.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>
#include <weft/train/command_line.hpp>
#include <weft/train/progress.hpp>

#include "support/backend.hpp"
#include "support/fashion_mnist_mlp.hpp"
#include "support/run_main.hpp"

using namespace weft;
namespace fashion = support::fashion_mnist;
using fashion::Batch, fashion::Example, fashion::Mlp;

constexpr auto loss_of = [](const Mlp& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.image), batch.label), batch.valid);
};

// Forward, backward, the gradient all-reduce and the update, as one plan.
constexpr auto train_step = compile([](Mlp& model, optim::Adam<Mlp>& adam, const Batch& batch) {
  auto [loss, grads] = value_and_grad(loss_of)(model, batch);
  adam.update(model, grads);
  return loss;
});

struct Options {
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  int epochs = 5;
  int batch = 0;
  int seed = 0;
  bool explain = false;
  std::string data = fashion::default_folder();
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{
        "Trains a 784-128-10 network on Fashion-MNIST.",
        {{"epochs", "passes over the training set", train::between(1, 1000)},
         {"batch", "examples in a step, at most 64 for each replica; 0 means that many", train::between(0, 1 << 14)},
         {"seed", "of the weights and the order of examples", train::between(0, 1 << 30)},
         {"explain", "print the plan of the training step"},
         {"data", "the folder with the four IDX files", train::not_empty()}}};
    support::describe_job(help, options.replicas, "copies of the model, each with a thread, a process or a GPU");
    if (!train::parse_command_line(options, argc, argv, help)) return;

    const auto files = fashion::read(options.data);
    const std::vector<Example> training = fashion::examples_of(files.train);
    const std::vector<Example> test = fashion::examples_of(files.test);

    Strategy<support::Backend, support::Transport> strategy(options.replicas);  // Such as <Cpu, Mpi> or <Cuda, Nccl>
    const auto [weights_key, order_key] = random::split(Key{options.seed});
    auto model = strategy.replicate(nn::init<Mlp>(weights_key));
    auto adam = strategy.replicate(optim::Adam<Mlp>{});
    if (options.explain)
      std::cout << strategy.explain(train_step, model, adam, strategy.distribute<Batch>(training)[0]);

    std::chrono::duration<double> training_time{};
    double accuracy = 0;
    for (int epoch = 1; epoch <= options.epochs; ++epoch) {
      const auto start = std::chrono::steady_clock::now();
      auto batches = strategy.distribute<Batch>(
          training, {.batch_size = options.batch, .shuffle = random::fold_in(order_key, epoch)});
      double total_loss = 0;
      for (train::Progress bar("epoch " + std::to_string(epoch), batches.size(), strategy.first_rank() == 0);
           const auto& batch : batches) {
        total_loss += strategy.run(train_step, model, adam, batch)->item();
        bar.advance();
      }
      training_time += std::chrono::steady_clock::now() - start;

      int correct = 0;
      for (const auto& batch : strategy.distribute<Batch>(test)) {
        correct += strategy.reduce<Sum>(strategy.run(fashion::count_correct, model, batch)).item();
      }
      accuracy = correct / static_cast<double>(test.size());
      std::printf("epoch %d: mean step loss %.4f, test accuracy %.4f\n", epoch,
                  total_loss / static_cast<double>(batches.size()), accuracy);
    }
    std::printf("test_accuracy=%.4f examples_per_second=%.0f\n", accuracy,
                static_cast<double>(training.size()) * options.epochs / training_time.count());
  });
}
