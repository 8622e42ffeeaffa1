// How long a training loop runs and when it does other work, and what it reports.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/train/help.hpp"

namespace weft::train {

/// It can be a member of a configuration, where it describes its own keys. Steps and epochs count from the start of
/// the run, however often it has been resumed.
struct LoopOptions {
  std::int64_t steps = 0;
  std::int64_t epochs = 0;
  std::int64_t steps_per_loop = 10;
  std::int64_t summary_interval = 0;
  std::int64_t evaluation_interval = 0;
  std::int64_t checkpoint_interval = 0;
  int keep_checkpoints = 3;
  std::filesystem::path model_dir = {};
  bool progress = true;
  std::vector<std::string> accept_changes = {};
  bool background_checkpoints = true;

  /// The step at which the run will end, as a schedule needs to know.
  std::int64_t target(std::int64_t steps_per_epoch) const {
    const std::int64_t by_epochs =
        std::min(epochs, INT64_MAX / std::max<std::int64_t>(steps_per_epoch, 1)) * steps_per_epoch;
    return steps > 0 && (epochs == 0 || steps < by_epochs) ? steps : by_epochs;
  }

  static std::vector<KeyHelp> help() {
    return {{"steps", "stop when the run has taken this many; 0 leaves it to epochs", at_least(0)},
            {"epochs", "stop when the run has made this many passes over the data; 0 leaves it to steps", at_least(0)},
            {"steps_per_loop", "steps between chances to summarize, save or stop", at_least(1)},
            {"summary_interval", "steps between summaries, a multiple of steps_per_loop; 0 is each epoch", at_least(0)},
            {"evaluation_interval", "steps between evaluations; 0 is each epoch", at_least(0)},
            {"checkpoint_interval", "steps between checkpoints; 0 is each epoch", at_least(0)},
            {"keep_checkpoints", "how many of the newest to keep", at_least(1)},
            {"model_dir", "the folder for checkpoints and TensorBoard's files, and to resume from; empty for none"},
            {"progress", "print summaries and evaluations, and on a terminal a bar"},
            {"accept_changes", "the settings that a resumed run is to take new values for, as its refusal names them"},
            {"background_checkpoints", "go on training while a copy of the state is written"}};
  }
};

/// Named numbers: `{{"loss", loss}, {"accuracy", accuracy}}`.
using Scalars = std::map<std::string, double>;

struct LoopResult {
  std::int64_t step = 0;
  std::int64_t epochs = 0;  ///< Those that are complete.
  Scalars evaluation;       ///< The last one that this call made.
  std::optional<std::int64_t> resumed_from;
  bool interrupted = false;  ///< A signal ended it short of its target.
  /// Over the steps of this call, without the time between loops. Both are 0 if it took none.
  double examples_per_second = 0;
  double input_wait = 0;  ///< The share of that time in which a replica waited for its batch.
};

}  // namespace weft::train
