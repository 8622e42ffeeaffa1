// Writes and reads the checkpoints of a folder, with every process of a job coming to the same result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/reader.hpp"
#include "weft/checkpoint/saver.hpp"
#include "weft/io/loading.hpp"

namespace weft::detail {

class CheckpointStore {
 public:
  CheckpointStore(std::filesystem::path folder, int keep) : folder_(std::move(folder), keep) {}

  const CheckpointFolder& folder() const { return folder_; }
  CheckpointSaver& saver() { return saver_; }

  /// Throws instead if a leaf holds NaN. A scalar may use NaN to mean "no value yet", so it is refused only if the last
  /// checkpoint had a number there.
  template <class = void>
  void save(const ProcessGroup& processes, std::int64_t step, const StateDict& state, SaveMode mode) {
    if (step < 0) fail("the step of a checkpoint cannot be ", step);
    const StateScan scan = saver_.scan(processes, state, mode, StateScan::Checksum::skip);
    for (const StateScan::Leaf& leaf : scan.not_finite()) {
      if (leaf.finiteness != Finiteness::nan) continue;
      const bool is_ensemble = state.kind_of(leaf.path) == EntryKind::ensemble;
      if (!leaf.is_scalar || was_free_of_nan(processes, leaf.path, is_ensemble)) refuse_divergence(leaf, step);
    }
    saver_.write(processes, step, state, mode, {});
  }

  template <class = void>
  std::optional<std::int64_t> read_newest(const ProcessGroup& processes, const Destinations& to) {
    saver_.wait(processes);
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
  void read_step(const ProcessGroup& processes, std::int64_t step, const Destinations& to) {
    saver_.wait(processes);
    const std::vector<std::int64_t> saved = shared_steps(processes);
    if (!std::binary_search(saved.begin(), saved.end(), step))
      fail("there is no checkpoint for step ", step, " in ", folder_.path().string(), ": it has ", list(saved));
    if (const auto fault = read(processes, step, to)) fail("cannot restore ", *fault, ". Nothing was loaded.");
  }

 private:
  /// Whether the newest checkpoint whose headers and copy of this leaf are intact has the leaf, with no NaN in it.
  template <class = void>
  bool was_free_of_nan(const ProcessGroup& processes, const std::string& path, bool is_ensemble) const {
    const LeafRef whole{path, DType::f64, {}};
    for (std::vector<std::int64_t> saved = shared_steps(processes); !saved.empty(); saved.pop_back()) {
      try {
        const CheckpointReader reader(processes, folder_.path_of(saved.back()), saved.back(), {&whole, 1},
                                      CheckpointReader::Verify::wanted);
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

  /// Loads one checkpoint. If it is corrupt, this loads nothing and returns why.
  template <class = void>
  std::optional<std::string> read(const ProcessGroup& processes, std::int64_t step, const Destinations& to) const {
    const std::string name = text("checkpoint ", folder_.path_of(step).string());
    std::optional<CheckpointReader> reader;
    try {
      reader.emplace(processes, folder_.path_of(step), step, to.leaves, CheckpointReader::Verify::all);
    } catch (const CorruptCheckpoint& error) {
      return text(name, ", which is corrupt: ", cause_of(error));
    }
    // The plan comes before `leaves_to_keep`: a model that does not fit is the more serious error to report.
    std::optional<LoadPlan> plan;
    const io::LoadOptions options{.spare = to.spare};
    const LoadHooks hooks{.converts = false, .release = [&] { reader->release_pages(); }};
    processes.run([&] { plan.emplace(name, reader->leaves(to.names), to.leaves, options, hooks); });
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
  CheckpointSaver saver_{folder_};
};

}  // namespace weft::detail
