// Fits many small networks at once, each to its own resampling of the data, until each has stopped by itself.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/train.hpp>

#include "replica_fit/figure.hpp"
#include "replica_fit/generated.hpp"
#include "replica_fit/model.hpp"
#include "replica_fit/rounds.hpp"
#include "replica_fit/sample.hpp"
#include "replica_fit/table_files.hpp"
#include "support/backend.hpp"
#include "support/run_main.hpp"

using namespace weft;
using namespace replica_fit;

using Replicas = Strategy<support::Backend, support::Transport>;

constexpr int default_members = 120;
/// The members on one replica, so that by default all are fitted at once and no slot is spare.
constexpr int capacity = default_members / support::default_replicas;

/// What all members have in common.
struct Setting {
  Abscissas at;
  Tables tables;
  Tensor<float> clip_norm;
  Tensor<float> threshold;
};

/// Chi-squared per point, of the training points and of the validation points.
constexpr auto losses_of = [](const Model& model, const Sample& sample, const Setting& setting) {
  const Tensor residual = predict(setting.tables, model(setting.at)) - sample.target;
  // The precision is symmetric, so the slope of r P r is 2 P r. Written like this, a step reads P once and not twice.
  const Tensor fixed = stop_gradient(residual);
  const Tensor terms = (2 * residual - fixed) * einsum<"ep,epq->eq">(fixed, sample.precision);
  const auto mean_over = [&](const PerPoint<bool>& mask) {
    return eval(sum(where(mask, terms, 0.f)) / sum(cast<float>(mask)));
  };
  return std::pair{mean_over(sample.training), mean_over(sample.validation)};
};

constexpr auto train_step =
    compile(each_member([](Model& model, optim::Nadam<Model>& nadam, optim::EarlyStopping<Model>& stopping,
                           const Sample& sample, const Setting& setting) {
      const auto [losses, grads] = value_and_grad(losses_of)(model, sample, setting);
      stopping.update(nadam, model, optim::clip_by_global_norm(grads, setting.clip_norm), losses.second,
                      losses.second < setting.threshold);
    }));

constexpr auto density_of = compile(each_member([](const Model& model, const Abscissas& at) { return model(at); }));

struct Config {
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  int members = default_members;
  double training_fraction = 0.75;
  float learning_rate = 2.6e-3f;
  float clip_norm = 1;
  int patience = 500;
  float min_improvement = 1e-3f;
  float threshold = 3.5f;
  int seed = 0;
  std::filesystem::path tables;
  std::filesystem::path write_tables;
  std::filesystem::path figure = "replica_fit.svg";
  train::LoopOptions loop = {
      .steps = 17000, .steps_per_loop = 50, .summary_interval = 500, .checkpoint_interval = 1000};
};

struct Outcome {
  std::vector<Density> densities;  ///< Of the members that had acceptable weights.
  std::vector<double> lengths;
  int stopped = 0;
  int diverged = 0;
  std::int64_t steps = 0;
  std::int64_t rss_growth_kib = 0;
  bool interrupted = false;
};

std::int64_t resident_kib() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

enum Stream { for_data, for_models, for_samples };
Key key_of(const Config& config, Stream stream, int member = 0) {
  return random::fold_in(random::fold_in(Key{config.seed}, int{stream}), member);
}

void fit_round(Replicas& strategy, const Config& config, const Measurements& measured, const Mirrored<Setting>& setting,
               Round round, Outcome& outcome) {
  const auto ensemble_of = [&](const auto& make) {
    return make_ensemble<capacity>(strategy, round.count, [&](int number) { return make(round.first + number); });
  };
  const auto samples = ensemble_of(
      [&](int member) { return draw_sample(measured, config.training_fraction, key_of(config, for_samples, member)); });
  auto models = ensemble_of([&](int member) { return draw_model(key_of(config, for_models, member)); });
  auto nadams = ensemble_of([&](int /*member*/) { return optim::Nadam<Model>{config.learning_rate}; });
  auto stopping =
      ensemble_of([&](int /*member*/) { return optim::EarlyStopping<Model>{config.patience, config.min_improvement}; });

  // Checkpoints leave out the samples, which are large and can be drawn again, but only from the same seed.
  // `fit` compares it too, if the checkpoint records its settings.
  Tensor<std::int32_t> seed = config.seed;
  const auto require_same_seed = [&] {
    if (seed.item() != config.seed) detail::fail(config.loop.model_dir.string(), " is from seed=", seed.item());
  };
  std::int64_t taken = 0;
  std::int64_t settled_kib = 0;
  const auto step = [&] {
    require_same_seed();
    strategy.run(train_step, models, nadams, stopping, samples, setting);
    if (++taken == 100) settled_kib = resident_kib();
  };
  train::LoopOptions options = config.loop;
  if (!options.model_dir.empty()) options.model_dir /= round.name();
  const auto [loop, members] = train::fit_ensemble(
      strategy, options, step, models, stopping, train::entry("optimizer", nadams), train::entry("seed", seed),
      train::fixed("tables", to(host, setting->tables)), train::fixed("x", to(host, setting->at)),
      train::fixed("measurements", measured), train::fixed("training_fraction", config.training_fraction),
      train::fixed("clip_norm", config.clip_norm), train::fixed("threshold", config.threshold));
  require_same_seed();
  if (taken >= 100) outcome.rss_growth_kib += resident_kib() - settled_kib;
  outcome.steps = std::max(outcome.steps, loop.step);
  outcome.interrupted = loop.interrupted;

  const auto densities =
      gather_members(strategy, strategy.run(density_of, std::as_const(models), setting[&Setting::at])).at<float>();
  for (int i = 0; i < round.count; ++i) {
    outcome.stopped += members[i].stopped;
    outcome.diverged += members[i].diverged;
    if (members[i].best_step < 0) continue;
    std::copy_n(&densities(i, 0, 0), grid * flavours, outcome.densities.emplace_back().data());
    outcome.lengths.push_back(static_cast<double>(members[i].best_step));
  }
}

double chi2_of_mean(const Problem& problem, const std::vector<Density>& densities) {
  PerPoint<double> mean;
  for (const Density& density : densities) mean += observe(problem.tables, density) / double(densities.size());
  return chi2_per_point(problem.measured, mean);
}

void fit_and_report(const Config& config, const Problem& problem) {
  // A bad split or a figure that cannot be written should show now, and not after the fit.
  draw_sample(problem.measured, config.training_fraction, Key{0});
  const std::filesystem::path folder = absolute(config.figure).parent_path();
  if (!support::muted && (!is_directory(folder) || access(folder.c_str(), W_OK) != 0 || is_directory(config.figure)))
    detail::fail("cannot write the figure ", config.figure.string());

  Replicas strategy(config.replicas);
  const auto setting =
      strategy.replicate(Setting{abscissas_of(problem.x), problem.tables, config.clip_norm, config.threshold});
  Outcome outcome;
  for (const Round round : plan_rounds(config.members, capacity * config.replicas, config.loop.model_dir)) {
    if (config.loop.progress) std::printf("fitting members %d to %d\n", round.first, round.first + round.count - 1);
    fit_round(strategy, config, problem.measured, setting, round, outcome);
    if (outcome.interrupted) {
      std::printf("steps=%jd interrupted=1\n", std::intmax_t{outcome.steps});
      return;
    }
  }
  const auto growth = strategy.reduce<Max>(strategy.run([&] { return Tensor<std::int64_t>(outcome.rss_growth_kib); }));
  if (outcome.densities.empty()) {
    throw train::UsageError(detail::text("weft: no member got below the threshold in ", outcome.steps, " steps, and ",
                                         outcome.diverged, " diverged. Raise steps or threshold"));
  }
  if (support::muted) return;

  svg::save(config.figure, draw_figure(problem, outcome.densities, outcome.lengths));
  std::printf("members=%d accepted=%zu stopped=%d diverged=%d steps=%jd chi2=%.4f rss_growth_kib=%jd\n", config.members,
              outcome.densities.size(), outcome.stopped, outcome.diverged, std::intmax_t{outcome.steps},
              chi2_of_mean(problem, outcome.densities), std::intmax_t{growth.item()});
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Config config;
    train::Help help{
        "Fits an ensemble of parton densities: to data generated from a known function, or to your own tables.",
        {{"members", "networks, each with its own weights, exponents, resampled data and split",
          train::between(1, 100000)},
         {"training_fraction", "of each experiment's points; the rest are for validation", train::between(0, 1)},
         {"learning_rate", "Nadam's", train::between(0, 1)},
         {"clip_norm", "the limit of the norm of each member's gradient", train::at_least(1e-12)},
         {"patience", "steps that a member goes on for after its best weights", train::at_least(0)},
         {"min_improvement", "in validation chi2 per point, for weights to be the new best", train::at_least(0)},
         {"threshold", "the validation chi2 per point below which weights are acceptable", train::at_least(0)},
         {"seed", "of the generated data and of the members", train::between(0, 1 << 30)},
         {"tables", "a folder of .npy files to fit; empty for generated data"},
         {"write_tables", "a new folder in which to write the tables as such files, in place of a fit"},
         {"figure", "the SVG file to write", train::not_empty()}}};
    support::describe_job(help, config.replicas, "threads, processes or GPUs that share the members");
    if (!train::configure(config, argc, argv, help)) return;
    const Problem problem =
        config.tables.empty() ? generate_problem(key_of(config, for_data)) : read_problem(config.tables);
    if (config.write_tables.empty()) {
      fit_and_report(config, problem);
    } else if (!support::muted) {
      write_problem(config.write_tables, problem);
    }
  });
}
