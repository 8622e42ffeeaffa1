// Saves the state of a run so that it survives a kill, and restores it on any replicas.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "weft/io/loading.hpp"
#include "weft/train/checkpoint_ensemble.hpp"
#include "weft/train/checkpoint_folder.hpp"
#include "weft/train/checkpoint_quorum.hpp"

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
  /// The first save creates the folder.
  explicit Checkpoints(std::filesystem::path folder, const CheckpointOptions& options = {})
      : folder_(std::move(folder)), keep_(options.keep) {
    if (keep_ < 1) detail::fail("at least one checkpoint must be kept, not ", keep_);
  }

  /// The steps that have a checkpoint, intact or not, in increasing order.
  std::vector<std::int64_t> steps() const { return folder_.steps(); }
  std::filesystem::path path_of(std::int64_t step) const { return folder_.path_of(step); }

  /// Writes a checkpoint, in place of any for that step, and then deletes those that are too old.
  template <detail::StrategyOrNone Strategy, class... Values>
  void save(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    if (step < 0) detail::fail("the step of a checkpoint cannot be ", step);
    detail::checked_entry_names({entries.name...});
    std::vector<detail::Source> sources;
    (detail::EntryAccess<std::remove_cvref_t<Values>>::save(strategy, entries.name, entries.value, sources), ...);
    write(detail::Quorum(strategy), step, sources);
  }

  /// Loads the newest intact checkpoint into the entries' storage, and returns its step; nothing if none was ever
  /// saved. The checkpoint may hold other entries too. After an error no entry has changed.
  template <detail::StrategyOrNone Strategy, class... Values>
  std::optional<std::int64_t> restore(Strategy& strategy, const Entry<Values>&... entries) const {
    return read_newest(detail::Quorum(strategy), destinations_of(strategy, entries...));
  }

  /// The same for one step, whose checkpoint must be there and intact.
  template <detail::StrategyOrNone Strategy, class... Values>
  void restore_step(Strategy& strategy, std::int64_t step, const Entry<Values>&... entries) const {
    read_step(detail::Quorum(strategy), step, destinations_of(strategy, entries...));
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
  template <class Strategy, class... Values>
  static detail::Destinations destinations_of([[maybe_unused]] Strategy& strategy, const Entry<Values>&... entries) {
    static_assert((!std::is_const_v<std::remove_reference_t<Values>> && ...),
                  "weft: a checkpoint cannot be restored into a const value or a temporary");
    detail::Destinations all{detail::checked_entry_names({entries.name...}), {}, {}};
    (detail::EntryAccess<std::remove_cvref_t<Values>>::restore(strategy, entries.name, entries.value, all), ...);
    return all;
  }

  template <class = void>
  void write(const detail::Quorum& quorum, std::int64_t step, const std::vector<detail::Source>& sources) const {
    // Each replica up to the last that has a portion of its own writes a shard. Whole values count as the first's.
    detail::ShardLabel label{step};
    int last = 0;
    for (const detail::Source& source : sources) last = std::max(last, source.rank);
    for (const std::string& highest : quorum.ask([&] { return detail::text(last); })) {
      label.shards = std::max<std::int64_t>(label.shards, std::stoll(highest) + 1);
    }
    label.shift = std::stoll(quorum.ask([&] { return quorum.leads() ? detail::text(folder_.begin(step)) : ""; })[0]);
    try {
      quorum.run([&] { write_own_shards(quorum, label, sources); });
      quorum.run([&] { quorum.leads() ? folder_.commit(label) : void(); });
    } catch (const Error&) {
      if (quorum.leads()) folder_.abandon(step);
      throw;
    }
    quorum.run([&] { quorum.leads() ? folder_.prune(step, keep_) : void(); });
  }

  template <class = void>
  void write_own_shards(const detail::Quorum& quorum, const detail::ShardLabel& label,
                        const std::vector<detail::Source>& sources) const {
    for (std::int64_t shard = 0; shard < label.shards; ++shard) {
      if (!quorum.has_replica(shard)) continue;
      std::vector<detail::Source> own = sources;
      std::erase_if(own, [&](const detail::Source& source) { return source.rank != shard; });
      folder_.write(label.for_shard(shard), std::move(own));
    }
  }

  template <class = void>
  std::optional<std::int64_t> read_newest(const detail::Quorum& quorum, const detail::Destinations& to) const {
    std::vector<std::int64_t> saved = shared_steps(quorum);
    if (saved.empty()) return std::nullopt;
    std::string newest_fault;
    for (; !saved.empty(); saved.pop_back()) {
      const std::optional<std::string> fault = read(quorum, saved.back(), to);
      if (!fault) return saved.back();
      if (quorum.leads()) detail::warn_of_checkpoint(detail::text("passing over ", *fault));
      if (newest_fault.empty()) newest_fault = *fault;
    }
    detail::fail("every checkpoint in ", folder_.path().string(), " is corrupt. The newest is ", newest_fault,
                 ". Nothing was loaded. To start afresh, move the folder away");
  }

  template <class = void>
  void read_step(const detail::Quorum& quorum, std::int64_t step, const detail::Destinations& to) const {
    const std::vector<std::int64_t> saved = shared_steps(quorum);
    if (!std::binary_search(saved.begin(), saved.end(), step))
      detail::fail("there is no checkpoint for step ", step, " in ", folder_.path().string(), ": it has ", list(saved));
    if (const auto fault = read(quorum, step, to)) detail::fail("cannot restore ", *fault, ". Nothing was loaded.");
  }

  /// Loads one checkpoint, or says how it is corrupt.
  template <class = void>
  std::optional<std::string> read(const detail::Quorum& quorum, std::int64_t step,
                                  const detail::Destinations& to) const {
    const std::string name = detail::text("checkpoint ", path_of(step).string());
    std::optional<detail::CheckpointReader> reader;
    const auto open = [&] {
      try {
        reader.emplace(path_of(step), step);
        return std::string();
      } catch (const detail::CorruptCheckpoint& error) {
        return std::string(detail::cause_of(error));
      }
    };
    for (const std::string& fault : quorum.ask(open)) {
      if (!fault.empty()) return detail::text(name, ", which is corrupt: ", fault);
    }
    std::optional<detail::Loading> loading;
    quorum.run([&] {
      loading.emplace(name, reader->leaves(to.names), to.targets, io::LoadOptions{}, detail::Loading::Types::exact);
    });
    quorum.run([&] { loading->commit(); });
    for (const auto& finish : to.finishers) finish();
    return std::nullopt;
  }

  /// The steps, once every process is known to see the same.
  std::vector<std::int64_t> shared_steps(const detail::Quorum& quorum) const {
    std::vector<std::int64_t> saved;
    const std::vector<std::string> seen = quorum.ask([&] { return list(saved = steps()); });
    for (std::size_t rank = 1; rank < seen.size(); ++rank) {
      if (seen[rank] == seen[0]) continue;
      detail::fail("in ", folder_.path().string(), " the process of replica 0 sees ", seen[0], ", and that of replica ",
                   rank, " sees ", seen[rank], ". Checkpoints need a folder that every process shares");
    }
    return saved;
  }

  static std::string list(const std::vector<std::int64_t>& saved) {
    std::string names;
    for (const std::int64_t step : saved) names += detail::text(names.empty() ? "step-" : ", step-", step);
    return names.empty() ? "no checkpoints" : names;
  }

  detail::CheckpointFolder folder_;
  int keep_;
};

}  // namespace train
}  // namespace weft
