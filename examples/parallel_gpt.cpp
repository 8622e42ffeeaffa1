// Trains a small GPT-2 on a mesh of data x model x stage, and compares it with the same model on one replica. The model
// is made of ordinary layers: a layout map says where its weights are, and the compiler places the collectives.
#include <cstdio>
#include <string>
#include <vector>
#include <weft/train/command_line.hpp>

#include "parallel_gpt/training.hpp"
#include "support/backend.hpp"
#include "support/run_main.hpp"

using namespace parallel_gpt;

struct Options {
  int replicas = 8;
  std::string backend = support::backend_name;
  int steps = 20;
  int seed = 0;
  bool explain = false;
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{"Trains a GPT-2 that is split over data, model and stages, and compares it with an unsharded run.",
                     {{"steps", "of AdamW", train::between(1, 10'000)},
                      {"seed", "of the weights", train::between(0, 1 << 30)},
                      {"explain", "prints the plan of the step"}}};
    support::describe_job(help, options.replicas, "a multiple of 4: the model axis times the stages");
    if (!train::parse_command_line(options, argc, argv, help)) return;
    const std::vector<Example> examples = examples_for(options.steps);

    Strategy<support::Backend, support::Transport, Grid> strategy(options.replicas);
    const Key key{options.seed};
    const Outcome sharded = train_on_mesh(strategy, examples, key, options.explain);
    std::printf(
        "first_loss=%.4f last_loss=%.4f weight_bytes_per_replica=%td max_weight_change=%.3g max_weight_error=%.3g\n",
        sharded.losses.front(), sharded.losses.back(), sharded.weight_bytes_per_replica,
        largest_difference(sharded.model, make_model(key)),
        largest_difference(sharded.model, train_alone(examples, key)));
  });
}
