// `profile`: the time, arithmetic rate and bandwidth of each kernel.
#pragma once

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "weft/debug/traffic.hpp"
#include "weft/plan/listing.hpp"
#include "weft/plan/watcher.hpp"

namespace weft {

/// The totals over all launches of one kernel.
struct KernelProfile {
  std::string description;  ///< As in `explain`.
  std::string owner;        ///< The layers or weights that it belongs to. A `*` stands for the numbers of equal layers.
  std::string loop;         ///< The numbers in `explain` of the loops that it runs in, if any.
  Index launches = 0;
  double seconds = 0;
  double operations = 0;  ///< A multiply-add counts as two, and any other operation on one element as one.
  double bytes = 0;       ///< Of the elements that it reads and writes, each counted once.

  double gigaflops() const { return operations / seconds * 1e-9; }
  double gigabytes_per_second() const { return bytes / seconds * 1e-9; }
};

/// What `profile` returns. Streaming it prints a table.
struct Profile {
  std::vector<KernelProfile> kernels;  ///< Those that took longest come first.

  double seconds() const {
    double total = 0;
    for (const KernelProfile& kernel : kernels) total += kernel.seconds;
    return total;
  }

  friend std::ostream& operator<<(std::ostream& out, const Profile& profile) {
    const double total = profile.seconds();
    out << " share  launches   us each  GFLOP/s     GB/s  kernel\n";
    for (const KernelProfile& k : profile.kernels) {
      char figures[128];
      std::snprintf(figures, sizeof figures, "%5.1f%% %9td %9.2f %8.1f %8.1f  ", 100 * k.seconds / total, k.launches,
                    1e6 * k.seconds / static_cast<double>(k.launches), k.gigaflops(), k.gigabytes_per_second());
      out << figures << k.description << (k.loop.empty() ? "" : ", in loop ") << k.loop
          << (k.owner.empty() ? "" : "  # ") << k.owner << '\n';
    }
    return out;
  }
};

namespace detail {

inline Index operations_of(const PlanView& plan, const Kernel& kernel) {
  const Index elements = kernel.domain.size();
  Index operations = 0;
  for (const Instruction& step : plan.steps_of(kernel)) {
    if (step.code == Code::product) operations += 2 * step.immediate * elements;
    if (step.code == Code::reduce) operations += elements;
    if (step.code == Code::apply) operations += step.per_line ? elements / kernel.domain.length : elements;
  }
  return operations;
}

class Profiler final : public Watcher {
 public:
  void note(const Finished& finished) override {
    if (std::this_thread::get_id() != owner_) return;
    const PlanView& plan = finished.plan;
    const Launch& launch = *finished.site.launch;
    const Kernel& kernel = plan.kernel_of(launch);
    KernelProfile& totals = totals_[&kernel];
    if (totals.launches++ == 0) introduce(plan, kernel, totals);
    totals.seconds += finished.time.count();
    totals.operations += static_cast<double>(length_of_shard(operations_of(plan, kernel), kernel.rows, plan.shards));
    totals.bytes += static_cast<double>(length_of_shard(bytes_of_launch(plan, launch), kernel.rows, plan.shards));
  }

  Profile result() const {
    Profile profile;
    for (const auto& [kernel, totals] : totals_) profile.kernels.push_back(totals);
    std::ranges::sort(profile.kernels, std::greater{}, &KernelProfile::seconds);
    return profile;
  }

 private:
  void introduce(const PlanView& plan, const Kernel& kernel, KernelProfile& totals) {
    std::set<std::string> owners;
    std::set<std::string> loops;
    for (const auto& line : listings_.try_emplace(plan.kernels.data(), plan).first->second.lines) {
      if (line.kernel != &kernel) continue;
      owners.insert(line.owner);
      loops.insert(line.loop);
    }
    owners.erase("");
    std::set<std::string> patterns;
    for (const std::string& owner : owners) patterns.insert(owners.size() > 1 ? without_numbers(owner) : owner);
    totals.description = describe(plan, kernel);
    totals.owner = join_first(patterns);
    totals.loop = join_first(loops);
  }

  /// `blocks.3.norm` as `blocks.*.norm`.
  static std::string without_numbers(const std::string& path) {
    std::string pattern;
    for (const char c : path) {
      const bool starts_part = pattern.empty() || pattern.back() == '.' || pattern.back() == ' ';
      const bool is_digit = c >= '0' && c <= '9';
      if (!is_digit || (!starts_part && pattern.back() != '*')) pattern += c;
      if (is_digit && starts_part) pattern += '*';
    }
    return pattern;
  }

  static std::string join_first(const std::set<std::string>& names) {
    constexpr int most = 3;
    std::string joined;
    for (int count = 0; const std::string& name : names) {
      if (!name.empty() && count++ <= most) joined += text(joined.empty() ? "" : "; ", count > most ? "..." : name);
    }
    return joined;
  }

  /// A kernel that is not fused reads whole arrays. Every kernel writes the whole of its results, except that one which
  /// changes a table in place is taken to write as much as it reads.
  Index bytes_of_launch(const PlanView& plan, const Launch& launch) {
    const Kernel& kernel = plan.kernel_of(launch);
    const std::span<const Place> places = plan.places_of(launch);
    std::vector<Index>& read = elements_read_[&kernel];
    while (is_fused(kernel.kind) && read.size() < places.size())
      read.push_back(elements_read(plan, kernel, static_cast<int>(read.size())));
    Index bytes = 0;
    for (std::size_t slot = 0; slot < places.size(); ++slot) {
      const Place& place = places[slot];
      if (place.in_place) {
        bytes += std::min(bytes, place.bytes());
        continue;
      }
      const bool whole = place.written || !is_fused(kernel.kind);
      bytes += whole ? place.bytes() : std::min(read[slot], place.count) * size_of(place.type);
    }
    return bytes;
  }

  std::thread::id owner_ = std::this_thread::get_id();
  std::map<const Kernel*, KernelProfile> totals_;
  std::map<const Kernel*, Listing<>> listings_;                ///< By their plans' first kernels.
  std::map<const Kernel*, std::vector<Index>> elements_read_;  ///< For each slot.
};

}  // namespace detail

/// Calls `work()`, and times each kernel that this thread launches meanwhile. Under a strategy, that is the first
/// replica of the process.
template <std::invocable Work>
[[nodiscard]] Profile profile(const Work& work) {
  const auto profiler = std::make_shared<detail::Profiler>();
  detail::Watcher::watch(profiler, [&] { work(); });
  return profiler->result();
}

}  // namespace weft
