// One replica's access to the two transports of `Nested`: the inner one in its process, and the outer one between
// processes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// Only the first replica of a process uses the outer transport, on behalf of all. So MPI is called only on the thread
/// that called `run`.
class Levels {
 public:
  void attach(Communicator& inner, Communicator& outer) {
    inner_ = &inner;
    outer_ = &outer;
    in_flight_ = 0;
    posted_.resize(inner.topology().replicas());
  }

  const Communicator& inner() const { return *inner_; }
  const Communicator& outer() const { return *outer_; }

  /// A collective among the replicas of this process.
  void inside(Collective step, std::span<const Segment> segments) {
    step.segments = segments;
    step.whole = whole;
    try {
      inner_->perform(step);
    } catch (const Error& error) {
      throw Error(text(error.what(), " (replicas are numbered within process ", outer_->rank(), ")"));
    }
  }
  void inside(const Collective& step, const Segment& segment) { inside(step, {&segment, 1}); }

  /// A collective among the replicas that have this one's index within their processes. All the replicas of a process
  /// call it together, each with a segment of its own, which may be empty. The segment's memory must outlive the run: a
  /// replica that times out returns while the first may still be using it.
  void across(const Collective& step, const Segment& segment) {
    post(segment);
    perform_outer(step, posted_);
    wait_for_first();
  }

  /// As `across`, but returns true if the outer transport has left the step in flight.
  bool start_across(Collective step, const Segment& segment) {
    post(segment);
    step.segments = posted_;
    step.whole = whole;
    started_ = is_first() && outer_->start(step);
    in_flight_ += started_ ? 1 : 0;
    inside(everywhere(*inner_, Operation::broadcast), {&started_, &started_, 1, DType::boolean});
    return started_;
  }

  void progress() {
    if (in_flight_ > 0) outer_->progress();
  }

  /// Waits for all steps in flight. All the replicas of a process call it together.
  void finish_across() {
    for (; in_flight_ > 0; --in_flight_) outer_->finish_oldest();
    wait_for_first();
  }

  /// Whether every replica of the job has the same `value`. The messages do not grow with the number of replicas.
  bool all_equal(std::uint64_t value) {
    // max(~x) is ~min(x), so one all-reduce finds both the largest and the smallest.
    bounds_ = {value, ~value};
    const Segment segment{bounds_.data(), bounds_.data(), std::ssize(bounds_), DType::u64};
    inside(everywhere(*inner_, Operation::all_reduce, Reduction::max), segment);
    perform_outer(everywhere(*outer_, Operation::all_reduce, Reduction::max), {&segment, 1});
    inside(everywhere(*inner_, Operation::broadcast), segment);
    return bounds_[0] == ~bounds_[1];
  }

  /// An all-gather of `bytes` bytes from every replica of the job, in order of rank.
  void gather(const void* own, void* all, Index bytes) {
    const Index local_bytes = bytes * std::ssize(posted_);
    local_.resize(local_bytes);
    inside(everywhere(*inner_, Operation::all_gather), {own, local_.data(), bytes, DType::u8});
    const Segment processes{local_.data(), all, local_bytes, DType::u8};
    perform_outer(everywhere(*outer_, Operation::all_gather), {&processes, 1});
    inside(everywhere(*inner_, Operation::broadcast),
           {all, all, local_bytes * outer_->topology().replicas(), DType::u8});
  }

  /// The user's call, for messages.
  const Collective* whole = nullptr;

 private:
  static Collective everywhere(const Communicator& link, Operation operation, Reduction reduction = Reduction::sum) {
    return {{}, reduction, link.topology().all_axes(), operation};
  }

  bool is_first() const { return inner_->rank() == 0; }

  void post(const Segment& segment) {
    inside(everywhere(*inner_, Operation::all_gather), {&segment, posted_.data(), sizeof segment, DType::u8});
  }

  void wait_for_first() { inside(everywhere(*inner_, Operation::barrier), std::span<const Segment>()); }

  void perform_outer(Collective step, std::span<const Segment> segments) {
    step.segments = segments;
    step.whole = whole;
    if (is_first()) outer_->perform(step);
  }

  Communicator* inner_ = nullptr;
  Communicator* outer_ = nullptr;
  std::vector<Segment> posted_;
  std::vector<char> local_;
  std::array<std::uint64_t, 2> bounds_{};
  bool started_ = false;
  int in_flight_ = 0;  ///< Steps on the outer transport. Only the first replica has any.
};

}  // namespace weft::detail
