// Saves the state of a run so that it survives a kill, and restores it on any replicas.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "weft/checkpoint/store.hpp"
#include "weft/ensemble/checkpoint.hpp"

namespace weft {
namespace detail {

template <class S>
concept StrategyOrNone = std::is_same_v<S, NoStrategy> || requires(S& strategy) { strategy.first_rank(); };

}  // namespace detail

namespace train {

struct CheckpointOptions {
  int keep = 3;  ///< How many intact checkpoints a save leaves, its own included.
};

/// The checkpoints of one run, each in `folder/step-N`. With a strategy, every process makes the same calls, and they
/// all return the same result or throw the same error.
class Checkpoints {
 public:
  /// The first save creates the folder, and locks it against saves by other jobs for the life of this object.
  explicit Checkpoints(std::filesystem::path folder, const CheckpointOptions& options = {})
      : store_(std::move(folder), options.keep) {}

  /// The steps that have a checkpoint, intact or not, in increasing order.
  std::vector<std::int64_t> steps() const { return store_.folder().steps(); }
  std::filesystem::path path_of(std::int64_t step) const { return store_.folder().path_of(step); }

  /// Writes a checkpoint, in place of any for that step, and then deletes those that are too old. It throws instead
  /// if a leaf holds NaN, but for a scalar that has not yet been saved with a number.
  template <detail::StrategyOrNone Strategy, class... Values>
  void save(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    if (step < 0) detail::fail("the step of a checkpoint cannot be ", step);
    const detail::ProcessGroup processes(strategy);
    const detail::StateDict state = detail::state_dict_of(strategy, entries...);
    store_.refuse_new_nan(processes, step, state);
    store_.write(processes, step, state.leaves, {});
  }

  /// Loads the newest intact checkpoint into the entries' storage, and returns its step; nothing if none was ever
  /// saved. The checkpoint may hold other entries too. After an error no entry has changed.
  template <detail::StrategyOrNone Strategy, class... Values>
  std::optional<std::int64_t> restore(Strategy& strategy, const Entry<Values>&... entries) const {
    return store_.read_newest(detail::ProcessGroup(strategy), detail::destinations_of(strategy, entries...));
  }

  /// The same for one step, whose checkpoint must be there and intact.
  template <detail::StrategyOrNone Strategy, class... Values>
  void restore_step(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    store_.read_step(detail::ProcessGroup(strategy), step, detail::destinations_of(strategy, entries...));
  }

  template <class... Values>
  void save(std::int64_t step, const Entry<Values>&... entries) const {
    detail::NoStrategy none;
    save(none, step, entries...);
  }
  template <class... Values>
  std::optional<std::int64_t> restore(const Entry<Values>&... entries) const {
    detail::NoStrategy none;
    return restore(none, entries...);
  }
  template <class... Values>
  void restore_step(std::int64_t step, const Entry<Values>&... entries) const {
    detail::NoStrategy none;
    restore_step(none, step, entries...);
  }

 private:
  mutable detail::CheckpointStore store_;  ///< A save changes only what it knows of the folder.
};

}  // namespace train
}  // namespace weft
