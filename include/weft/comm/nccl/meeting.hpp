// Where the replicas' threads meet before they put anything on their GPUs, in one process or across several.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <limits>
#include <string>
#include <vector>

#include "weft/comm/all_gather_strings.hpp"
#include "weft/comm/nccl/intent.hpp"
#include "weft/comm/threads/thread_group.hpp"

namespace weft::detail::nccl {

/// `local` numbers the replicas of this process. The first speaks for them all, so only the thread that called `run`
/// ever uses the link between processes.
class Meeting {
 public:
  Meeting(int local_replicas, std::chrono::milliseconds timeout)
      : threads_(local_replicas, timeout, "NcclOptions::timeout") {}

  auto& threads() { return threads_; }
  const auto& threads() const { return threads_; }

  /// Before each run of a job that spans processes.
  void span(Communicator& processes) {
    processes_ = &processes;
    stranded_.clear();
  }
  bool spans_processes() const { return processes_ != nullptr; }

  /// Throws on every replica unless all have the same intent. Returns the choices that they have in common.
  unsigned attend(int local, const Intent& intent) {
    gather(local, intent, [&] {
      choices_ = ~0U;
      for (int peer = 0; peer < threads_.size(); ++peer) choices_ &= intent_of(peer).choices;
      if (spans_processes() && !all_processes_agree()) explain_mismatch();
    });
    return choices_;
  }

  /// Waits for the other replicas of this process.
  void wait_for_neighbours(int local, const Intent& intent) {
    gather(local, intent, [] {});
  }

  /// Gives the first process's `value` to the others. The replicas of a process pass the same object.
  template <class T>
  void share(int local, const Intent& intent, T& value) {
    gather(local, intent, [&] {
      const Segment segment{&value, &value, sizeof value, DType::u8};
      if (spans_processes()) processes_->perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
    });
  }

 private:
  /// Across processes the thread group compares nothing, since the other processes would not hear of a mismatch.
  struct Visit {
    const Intent& intent;
    bool compared;

    bool matches(const Visit& other) const { return !compared || intent.matches(other.intent); }
    std::string describe() const { return intent.describe(); }
  };

  const Intent& intent_of(int local) const { return threads_.request_of(local).intent; }

  /// The first replica does `business` while the others wait, and all throw what it throws.
  void gather(int local, const Intent& intent, FunctionRef<void()> business) {
    if (!stranded_.empty()) fail(stranded_);
    const auto together = [&] {
      if (local != 0) return;
      try {
        failure_ = nullptr;
        business();
      } catch (...) {
        failure_ = std::current_exception();
      }
    };
    try {
      threads_.rendezvous(local, {intent, !spans_processes()}, together);
    } catch (const Error& error) {
      if (!spans_processes()) throw;
      throw Error(text(error.what(), " (these are the replicas of process ", processes_->rank(), ", counted from 0)"));
    }
    if (failure_) std::rethrow_exception(failure_);
  }

  /// One small all-reduce, whatever the number of replicas, which also narrows `choices_`.
  bool all_processes_agree() {
    // The least digest, and the complement of the greatest.
    std::array<std::uint64_t, 2> bounds{~std::uint64_t{0}, ~std::uint64_t{0}};
    for (int peer = 0; peer < threads_.size(); ++peer) {
      const auto digest = static_cast<std::uint64_t>(intent_of(peer).digest());
      bounds = {std::min(bounds[0], digest), std::min(bounds[1], ~digest)};
    }
    std::array<bool, std::numeric_limits<unsigned>::digits> chosen{};
    for (std::size_t bit = 0; bit < chosen.size(); ++bit) chosen[bit] = (choices_ >> bit & 1) != 0;
    const Segment segments[] = {{bounds.data(), bounds.data(), std::ssize(bounds), DType::u64},
                                {chosen.data(), chosen.data(), std::ssize(chosen), DType::boolean}};
    Collective comparison{segments, Reduction::min, 1};
    if (const auto calls = intent_of(0).calls; !calls.empty()) comparison.whole = calls.data();
    processes_->perform(comparison);
    for (std::size_t bit = 0; bit < chosen.size(); ++bit) choices_ &= ~(chosen[bit] ? 0U : 1U << bit);
    return bounds[0] == ~bounds[1];
  }

  [[noreturn, gnu::cold]] void explain_mismatch() {
    const int locals = threads_.size();
    std::vector<std::string> calls(static_cast<std::size_t>(locals) * processes_->topology().replicas());
    for (int local = 0; local < locals; ++local) {
      const Intent& intent = intent_of(local);
      const auto texts = all_gather_strings(*processes_, intent.returned ? "" : intent.describe());
      for (std::size_t process = 0; process < texts.size(); ++process) calls[process * locals + local] = texts[process];
    }
    int other = 1;
    while (other + 1 < std::ssize(calls) && calls[other] == calls[0]) ++other;
    const auto absent = std::ranges::find(calls, std::string()) - calls.begin();
    if (absent == std::ssize(calls)) fail(disagreement(calls[0], other, calls[other]));
    const int caller = absent == 0 ? other : 0;
    stranded_ = early_return(caller, calls[caller], absent);
    fail(stranded_);
  }

  // These change only in the middle of a meeting, so every replica may read them between meetings.
  unsigned choices_ = 0;
  std::exception_ptr failure_;
  std::string stranded_;  ///< Why the rest of this run must fail, once a replica has left it.

  Communicator* processes_ = nullptr;
  ThreadGroup<Visit> threads_;
};

}  // namespace weft::detail::nccl
