// Compares the replicas' requests on the host before anything is launched on a GPU, in one process or across several.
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
#include "weft/comm/nccl/launch_request.hpp"
#include "weft/comm/threads/thread_group.hpp"

namespace weft::detail::nccl {

/// `local` numbers the replicas of this process. Replica 0 communicates with the other processes on behalf of all, so
/// only the thread that called `run` ever uses that link.
class Rendezvous {
 public:
  Rendezvous(int local_replicas, std::chrono::milliseconds timeout)
      : threads_(local_replicas, timeout, "NcclOptions::timeout") {}

  auto& threads() { return threads_; }
  const auto& threads() const { return threads_; }

  /// Call it before each run of a job that spans processes.
  void span(Communicator& processes) {
    processes_ = &processes;
    early_return_error_.clear();
  }
  bool spans_processes() const { return processes_ != nullptr; }

  /// Throws on every replica unless all have the same request. Returns the bits of `choices` that all have set.
  unsigned agree(int local, const LaunchRequest& request) {
    gather(local, request, [&] {
      choices_ = ~0U;
      for (int peer = 0; peer < threads_.size(); ++peer) choices_ &= request_of(peer).choices;
      if (spans_processes() && !all_processes_agree()) explain_mismatch();
    });
    return choices_;
  }

  /// Waits for the other replicas of this process.
  void local_barrier(int local, const LaunchRequest& request) {
    gather(local, request, [] {});
  }

  /// Gives the first process's `value` to the others. The replicas of a process pass the same object.
  template <class T>
  void broadcast(int local, const LaunchRequest& request, T& value) {
    gather(local, request, [&] {
      const Segment segment{&value, &value, sizeof value, DType::u8};
      if (spans_processes()) processes_->perform({{&segment, 1}, Reduction::sum, 1, Operation::broadcast});
    });
  }

 private:
  /// In a job of several processes the thread group must not compare requests, since the other processes would not hear
  /// of a mismatch that it found.
  struct Arrival {
    const LaunchRequest& request;
    bool compared;

    bool matches(const Arrival& other) const { return !compared || request.matches(other.request); }
    std::string describe() const { return request.describe(); }
  };

  const LaunchRequest& request_of(int local) const { return threads_.request_of(local).request; }

  /// Waits for the replicas of this process. The first then runs `work` while the others wait, and all throw what it
  /// throws.
  void gather(int local, const LaunchRequest& request, FunctionRef<void()> work) {
    if (!early_return_error_.empty()) fail(early_return_error_);
    const auto together = [&] {
      if (local != 0) return;
      try {
        failure_ = nullptr;
        work();
      } catch (...) {
        failure_ = std::current_exception();
      }
    };
    try {
      threads_.rendezvous(local, {request, !spans_processes()}, together);
    } catch (const Error& error) {
      if (!spans_processes()) throw;
      throw Error(text(error.what(), " (these are the replicas of process ", processes_->rank(), ", counted from 0)"));
    }
    if (failure_) std::rethrow_exception(failure_);
  }

  /// Compares the digests, and combines `choices_`, across processes. It takes one small all-reduce, whatever the
  /// number of replicas.
  bool all_processes_agree() {
    // A minimum gives the least digest and the complement of the greatest. They match only if all digests are equal.
    // The choices follow as one word each, since an all-reduce of two types would take twice the messages.
    constexpr std::size_t choices = std::numeric_limits<unsigned>::digits;
    std::array<std::uint64_t, 2 + choices> words{~std::uint64_t{0}, ~std::uint64_t{0}};
    for (int peer = 0; peer < threads_.size(); ++peer) {
      const auto digest = static_cast<std::uint64_t>(request_of(peer).digest());
      words[0] = std::min(words[0], digest);
      words[1] = std::min(words[1], ~digest);
    }
    for (std::size_t bit = 0; bit < choices; ++bit) words[2 + bit] = choices_ >> bit & 1;
    const Segment segment{words.data(), words.data(), std::ssize(words), DType::u64};
    Collective comparison{{&segment, 1}, Reduction::min, 1};
    if (const auto calls = request_of(0).calls; !calls.empty()) comparison.whole = calls.data();
    processes_->perform(comparison);
    for (std::size_t bit = 0; bit < choices; ++bit) choices_ &= ~(words[2 + bit] != 0 ? 0U : 1U << bit);
    return words[0] == ~words[1];
  }

  [[noreturn, gnu::cold]] void explain_mismatch() {
    const int locals = threads_.size();
    std::vector<std::string> calls(static_cast<std::size_t>(locals) * processes_->topology().replicas());
    for (int local = 0; local < locals; ++local) {
      const LaunchRequest& request = request_of(local);
      const auto texts = all_gather_strings(*processes_, request.returned ? "" : request.describe());
      for (std::size_t process = 0; process < texts.size(); ++process) calls[process * locals + local] = texts[process];
    }
    int other = 1;
    while (other + 1 < std::ssize(calls) && calls[other] == calls[0]) ++other;
    const auto absent = std::ranges::find(calls, std::string()) - calls.begin();
    if (absent == std::ssize(calls)) fail(disagreement(calls[0], other, calls[other]));
    const int caller = absent == 0 ? other : 0;
    early_return_error_ = early_return(caller, calls[caller], absent);
    fail(early_return_error_);
  }

  // These change only while all replicas are inside a rendezvous, so any replica may read them outside one.
  unsigned choices_ = 0;
  std::exception_ptr failure_;
  std::string early_return_error_;  ///< Once a replica has returned early: what the rest of this run throws.

  Communicator* processes_ = nullptr;
  ThreadGroup<Arrival> threads_;
};

}  // namespace weft::detail::nccl
