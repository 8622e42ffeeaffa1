// The transport for replicas that are threads of one process: they reduce straight out of each other's memory.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstring>

#include "weft/comm/combine.hpp"
#include "weft/comm/communicator.hpp"
#include "weft/comm/threads/thread_group.hpp"
#include "weft/core/box.hpp"
#include "weft/core/fixed_array.hpp"

namespace weft {

struct ThreadsOptions {
  /// How long a replica waits for its peers at a collective before the run fails.
  std::chrono::milliseconds timeout = detail::default_timeout;
};

namespace detail {

/// A template only so that programs without replicas need not compile it.
template <class Deferred>
class BasicThreads {
 public:
  using Options = ThreadsOptions;
  static constexpr bool is_one_process = true;

  explicit BasicThreads(const Topology& topology, const ThreadsOptions& options = {})
      : threads_(topology.replicas(), options.timeout, "ThreadsOptions::timeout"), replicas_(threads_.size()) {
    for (int rank = 0; rank < threads_.size(); ++rank) replicas_[rank].emplace(threads_, topology, rank);
  }

  /// The cores that this process may use.
  static int available_replicas(const ThreadsOptions& /*options*/ = {}) { return available_cores(); }

  int local_replicas() const { return threads_.size(); }
  static int first_rank() { return 0; }

  /// The calling thread is replica 0. After a failure the transport can be used again. If a replica is stuck and does
  /// not stop for a failure, the failure is printed and the process ends.
  void run(ReplicaJob job) {
    threads_.run([&](int rank) { job(rank, *replicas_[rank]); });
  }

 private:
  class alignas(64) Replica final : public Communicator {
   public:
    Replica(ThreadGroup<Collective>& threads, const Topology& topology, int rank)
        : Communicator(topology, rank), threads_(threads), copies_(topology.replicas()) {}

    void perform(const Collective& call) override {
      call.validate(topology());
      threads_.rendezvous(rank(), call, [&] {
        if (call.operation == Operation::all_reduce) return reduce_own_share(call);
        for (std::size_t i = 0; i < call.segments.size(); ++i) fetch(call, i);
      });
    }

   private:
    const Segment& segment_of(const Collective& call, int member, std::size_t i) const {
      return threads_.request_of(topology().group_member(rank(), call.axes, member)).segments[i];
    }

    /// Fills one of this replica's outputs from the other members' inputs.
    void fetch(const Collective& call, std::size_t i) {
      const Segment& own = call.segments[i];
      const int members = topology().group_size(call.axes);
      const int self = topology().index_in_group(rank(), call.axes);
      const auto block_from = [&](int member) {
        const void* input = segment_of(call, member, i).input;
        return static_cast<const char*>(input) + (reads_all_blocks(call.operation) ? self * own.block_bytes() : 0);
      };
      const auto copy = [&](int member, Index block) {
        char* const to = static_cast<char*>(own.output) + block * own.block_bytes();
        if (to != block_from(member)) std::memcpy(to, block_from(member), own.block_bytes());
      };
      if (own.count == 0 || own.output == nullptr) return;
      if (writes_all_blocks(call.operation)) {
        for (int member = 0; member < members; ++member) copy(member, member);
      } else if (call.operation == Operation::permute) {
        copy(call.route.source_of(self, members), 0);
      } else if (call.operation == Operation::broadcast) {
        if (call.receiver == Collective::everyone || call.receiver == self) copy(call.root, 0);
      } else if (call.operation == Operation::reduce_scatter) {
        for (int member = 0; member < members; ++member)
          copies_[member] = {block_from(member), own.output, own.count, own.type};
        combine_copies<Deferred>({copies_.begin(), static_cast<std::size_t>(members)}, call.reduction, 0, own.count);
      }
    }

    /// Each member of a group reduces one range of the segments, laid end to end, for all members.
    void reduce_own_share(const Collective& call) {
      const int members = topology().group_size(call.axes);
      Index total = 0;
      for (const Segment& segment : call.segments) total += segment.count;
      const Index share = round_up(ceil_div(total, members), 64);
      Index begin = share * topology().index_in_group(rank(), call.axes);
      Index end = begin + share;
      for (std::size_t i = 0; i < call.segments.size() && end > 0; ++i) {
        const Index count = call.segments[i].count;
        if (begin < count) {
          for (int member = 0; member < members; ++member) {
            copies_[member] = segment_of(call, member, i);
          }
          combine_copies<Deferred>({copies_.begin(), static_cast<std::size_t>(members)}, call.reduction,
                                   std::max<Index>(begin, 0), std::min(end, count));
        }
        begin -= count;
        end -= count;
      }
    }

    ThreadGroup<Collective>& threads_;
    FixedArray<Segment> copies_;  ///< One segment as each member of a group has it.
  };

  ThreadGroup<Collective> threads_;
  FixedArray<Box<Replica>> replicas_;
};

}  // namespace detail

/// Replicas as long-lived threads of this process.
using Threads = detail::BasicThreads<void>;

}  // namespace weft
