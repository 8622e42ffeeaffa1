// The schedule of a training run. Steps are taken in short loops, and summaries, evaluations and checkpoints come
// between those.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "weft/train/loop_options.hpp"

namespace weft::detail {

/// It depends only on absolute steps, so a resumed run does the same work at the same steps as one that never stopped.
class LoopSchedule {
 public:
  struct Due {
    bool summary;
    bool evaluation;
    bool checkpoint;
    bool operator==(const Due&) const = default;
  };

  explicit LoopSchedule(const train::LoopOptions& options) : options_(&options) {
    require_at_least(0, options.steps, "steps");
    require_at_least(0, options.epochs, "epochs");
    require_at_least(1, options.steps_per_loop, "steps_per_loop");
    require_at_least(0, options.summary_interval, "summary_interval");
    require_at_least(0, options.evaluation_interval, "evaluation_interval");
    require_at_least(0, options.checkpoint_interval, "checkpoint_interval");
    require_at_least(1, options.keep_checkpoints, "keep_checkpoints");
    if (options.steps == 0 && options.epochs == 0) throw train::UsageError("weft: training needs steps or epochs.");
    if (options.summary_interval % options.steps_per_loop != 0) {
      throw train::UsageError(text("weft: summary_interval must be a multiple of steps_per_loop, and ",
                                   options.summary_interval, " is not one of ", options.steps_per_loop, "."));
    }
  }

  bool is_finished(std::int64_t step, std::int64_t epochs) const {
    return (options_->steps != 0 && step >= options_->steps) || (options_->epochs != 0 && epochs >= options_->epochs);
  }

  /// The length of the loop that follows `step`, unless the epoch ends first.
  std::int64_t loop_after(std::int64_t step) const {
    const auto to_multiple = [&](std::int64_t interval) {
      return interval == 0 ? endless : interval - step % interval;
    };
    return std::min({to_multiple(options_->steps_per_loop), to_multiple(options_->evaluation_interval),
                     to_multiple(options_->steps)});
  }

  /// What is due after a loop from the step `before` to `step`: whatever has a multiple of its interval in that range.
  /// A checkpoint's interval need not be a multiple of the loop's.
  Due due(std::int64_t before, std::int64_t step, bool ends_epoch, bool is_last) const {
    const auto passed = [&](std::int64_t interval) {
      return is_last || (interval == 0 ? ends_epoch : step / interval > before / interval);
    };
    return {passed(options_->summary_interval), passed(options_->evaluation_interval),
            passed(options_->checkpoint_interval)};
  }

  /// The steps that an epoch will take after `step`, when its data has `available`. Nothing if there is no telling.
  std::optional<std::int64_t> steps_ahead(std::int64_t step, std::optional<std::int64_t> available) const {
    if (options_->steps == 0) return available;
    return std::min(available.value_or(endless), options_->steps - step);
  }

 private:
  static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();

  static void require_at_least(std::int64_t least, std::int64_t value, std::string_view name) {
    if (value < least) throw train::UsageError(text("weft: ", name, " must be at least ", least, ", not ", value, "."));
  }

  const train::LoopOptions* options_;
};

}  // namespace weft::detail
