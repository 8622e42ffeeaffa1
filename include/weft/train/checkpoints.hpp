// Saves the state of a run so that it survives a kill, and restores it on any replicas.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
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
/// all return the same result or throw the same error. Copies share one background save, and the last to be destroyed
/// waits for it.
class Checkpoints {
 public:
  /// The first save creates the folder, and locks it against saves by other jobs for the life of this object.
  explicit Checkpoints(std::filesystem::path folder, const CheckpointOptions& options = {})
      : store_(std::make_shared<detail::CheckpointStore>(std::move(folder), options.keep)) {}

  /// The steps that have a checkpoint, intact or not, in increasing order. A background save counts once it is
  /// committed.
  std::vector<std::int64_t> steps() const { return store_->folder().steps(); }
  std::filesystem::path path_of(std::int64_t step) const { return store_->folder().path_of(step); }

  /// Writes a checkpoint, in place of any for that step, and then deletes those that are too old. It throws instead
  /// if a leaf holds NaN, but for a scalar that has not yet been saved with a number. When it returns, the
  /// checkpoint is on the disk.
  template <detail::StrategyOrNone Strategy, class... Values>
  void save(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    store_->save(detail::ProcessGroup(strategy), step, detail::state_dict_of(strategy, entries...),
                 detail::SaveMode::blocking);
  }

  /// The same, but it returns once it has copied the entries, which may then change. A thread writes the copy, commits
  /// it and deletes the old checkpoints. The next save, restore or `wait` waits for that, and throws if it failed.
  template <detail::StrategyOrNone Strategy, class... Values>
  void save_in_background(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    store_->save(detail::ProcessGroup(strategy), step, detail::state_dict_of(strategy, entries...),
                 detail::SaveMode::background);
  }

  /// Returns once the last background save is on the disk. Throws if it failed, unless another call has said so.
  template <detail::StrategyOrNone Strategy>
  void wait(Strategy& strategy) const {
    store_->saver().wait(detail::ProcessGroup(strategy));
  }

  /// Loads the newest intact checkpoint into the entries' storage, and returns its step; nothing if none was ever
  /// saved. The checkpoint may hold other entries too. After an error no entry has changed.
  template <detail::StrategyOrNone Strategy, class... Values>
  std::optional<std::int64_t> restore(Strategy& strategy, const Entry<Values>&... entries) const {
    return store_->read_newest(detail::ProcessGroup(strategy), detail::destinations_of(strategy, entries...));
  }

  /// The same for one step, whose checkpoint must be there and intact.
  template <detail::StrategyOrNone Strategy, class... Values>
  void restore_step(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    store_->read_step(detail::ProcessGroup(strategy), step, detail::destinations_of(strategy, entries...));
  }

  template <class... Values>
  void save(std::int64_t step, const Entry<Values>&... entries) const {
    detail::NoStrategy none;
    save(none, step, entries...);
  }
  template <class... Values>
  void save_in_background(std::int64_t step, const Entry<Values>&... entries) const {
    detail::NoStrategy none;
    save_in_background(none, step, entries...);
  }
  template <class None = detail::NoStrategy>
  void wait() const {
    None none;
    wait(none);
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
  std::shared_ptr<detail::CheckpointStore> store_;
};

}  // namespace train
}  // namespace weft
