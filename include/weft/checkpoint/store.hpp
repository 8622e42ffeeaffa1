// Writes and reads the checkpoints of a folder, with every process of a job coming to the same result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/folder.hpp"
#include "weft/checkpoint/state_scan.hpp"
#include "weft/io/loading.hpp"

namespace weft::detail {

class CheckpointStore {
 public:
  CheckpointStore(std::filesystem::path folder, int keep) : folder_(std::move(folder), keep) {}

  const CheckpointFolder& folder() const { return folder_; }

  /// Throws if a leaf holds NaN. A scalar may use NaN to mean "no value yet", so it is refused only if the last
  /// checkpoint had a number there.
  template <class = void>
  void refuse_new_nan(const ProcessGroup& processes, std::int64_t step, const StateDict& state) const {
    const StateScan scan(processes, state);
    for (const StateScan::Leaf& leaf : scan.not_finite()) {
      if (leaf.finiteness != Finiteness::nan) continue;
      if (!leaf.is_scalar) refuse_divergence(leaf, step);
      const bool is_ensemble = state.kind_of(leaf.path) == EntryKind::ensemble;
      if (processes.broadcast<bool>([&] { return was_free_of_nan(leaf.path, is_ensemble); }))
        refuse_divergence(leaf, step);
    }
  }

  /// `metadata` goes into the first shard.
  template <class = void>
  void write(const ProcessGroup& processes, std::int64_t step, const std::vector<LeafRef>& leaves,
             const io::Metadata& metadata) {
    // Replica `r` writes shard `r`, up to the last replica that holds a portion. Unsharded leaves go into shard 0.
    ShardLabel label{step};
    int last = 0;
    for (const LeafRef& leaf : leaves) last = std::max(last, leaf.rank);
    for (const std::string& highest : processes.all_gather([&] { return text(last); })) {
      label.shards = std::max<std::int64_t>(label.shards, std::stoll(highest) + 1);
    }
    label.shift = processes.broadcast<std::int64_t>([&] { return folder_.begin(step); });
    try {
      processes.run([&] { write_own_shards(processes, label, leaves, metadata); });
      processes.run_in_first([&] { folder_.commit(label); });
    } catch (const Error&) {
      if (processes.is_first()) folder_.abandon(step);
      throw;
    }
    processes.run_in_first([&] { folder_.prune(step); });
  }

  template <class = void>
  std::optional<std::int64_t> read_newest(const ProcessGroup& processes, const Destinations& to) const {
    std::vector<std::int64_t> saved = shared_steps(processes);
    if (saved.empty()) return std::nullopt;
    std::string newest_fault;
    for (; !saved.empty(); saved.pop_back()) {
      const std::optional<std::string> fault = read(processes, saved.back(), to);
      if (!fault) return saved.back();
      if (processes.is_first()) warn_of_checkpoint(text("passing over ", *fault));
      if (newest_fault.empty()) newest_fault = *fault;
    }
    fail("every checkpoint in ", folder_.path().string(), " is corrupt. The newest is ", newest_fault,
         ". Nothing was loaded. To start afresh, move the folder away");
  }

  template <class = void>
  void read_step(const ProcessGroup& processes, std::int64_t step, const Destinations& to) const {
    const std::vector<std::int64_t> saved = shared_steps(processes);
    if (!std::binary_search(saved.begin(), saved.end(), step))
      fail("there is no checkpoint for step ", step, " in ", folder_.path().string(), ": it has ", list(saved));
    if (const auto fault = read(processes, step, to)) fail("cannot restore ", *fault, ". Nothing was loaded.");
  }

 private:
  /// Whether the newest intact checkpoint has this leaf, with no NaN in it.
  template <class = void>
  bool was_free_of_nan(const std::string& path, bool is_ensemble) const {
    for (std::vector<std::int64_t> saved = folder_.steps(); !saved.empty(); saved.pop_back()) {
      try {
        const CheckpointReader reader(folder_.path_of(saved.back()), saved.back());
        const Catalog leaves = reader.leaves({path.substr(0, path.find('.'))});
        if (!leaves.contains(path)) return false;
        const Stored& stored = leaves.at(path);
        MemberScan members(DType::f64, stored.shape(), is_ensemble);
        stream_as(stored, 0, stored.size(), DType::f64, [&](std::span<const std::byte> piece) { members.add(piece); });
        return members.result() != Finiteness::nan;
      } catch (const CorruptCheckpoint&) {
        continue;
      }
    }
    return false;
  }

  template <class = void>
  void write_own_shards(const ProcessGroup& processes, const ShardLabel& label, const std::vector<LeafRef>& leaves,
                        const io::Metadata& metadata) const {
    for (std::int64_t shard = 0; shard < label.shards; ++shard) {
      if (!processes.has_replica(shard)) continue;
      std::vector<const LeafRef*> own;
      for (const LeafRef& leaf : leaves) {
        if (leaf.rank == shard) own.push_back(&leaf);
      }
      folder_.write(label.for_shard(shard), std::move(own), shard == 0 ? metadata : io::Metadata{});
    }
  }

  /// Loads one checkpoint. If it is corrupt, this loads nothing and returns why.
  template <class = void>
  std::optional<std::string> read(const ProcessGroup& processes, std::int64_t step, const Destinations& to) const {
    const std::string name = text("checkpoint ", folder_.path_of(step).string());
    std::optional<CheckpointReader> reader;
    const auto open = [&] {
      try {
        reader.emplace(folder_.path_of(step), step);
        return std::string();
      } catch (const CorruptCheckpoint& error) {
        return std::string(cause_of(error));
      }
    };
    for (const std::string& fault : processes.all_gather(open)) {
      if (!fault.empty()) return text(name, ", which is corrupt: ", fault);
    }
    // The plan comes before `leaves_to_keep`: a model that does not fit is the more serious error to report.
    std::optional<LoadPlan> plan;
    const io::LoadOptions options{.spare = to.spare};
    processes.run(
        [&] { plan.emplace(name, reader->leaves(to.names), to.leaves, options, LoadHooks{.converts = false}); });
    if (to.leaves_to_keep) {
      for (const std::string& path : to.leaves_to_keep(reader->metadata())) plan->skip(path);
    }
    processes.run([&] { plan->commit(); });
    for (const auto& finish : to.finishers) finish();
    return std::nullopt;
  }

  /// The steps, once every process is known to see the same.
  std::vector<std::int64_t> shared_steps(const ProcessGroup& processes) const {
    std::vector<std::int64_t> saved;
    const std::vector<std::string> seen = processes.all_gather([&] { return list(saved = folder_.steps()); });
    for (std::size_t rank = 1; rank < seen.size(); ++rank) {
      if (seen[rank] == seen[0]) continue;
      fail("in ", folder_.path().string(), " the process of replica 0 sees ", seen[0], ", and that of replica ", rank,
           " sees ", seen[rank], ". Checkpoints need a folder that every process shares");
    }
    return saved;
  }

  static std::string list(const std::vector<std::int64_t>& saved) {
    std::string names;
    for (const std::int64_t step : saved) names += text(names.empty() ? "step-" : ", step-", step);
    return names.empty() ? "no checkpoints" : names;
  }

  CheckpointFolder folder_;
};

}  // namespace weft::detail
