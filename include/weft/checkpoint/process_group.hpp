// Collectives among the processes of a job, for work that can fail in only some of them, such as reading a file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/all_gather_strings.hpp"
#include "weft/io/messages.hpp"
#include "weft/replicas/byte_buffer.hpp"
#include "weft/replicas/group.hpp"

namespace weft::detail {

/// Stands in for a strategy where there is none.
struct NoStrategy {};

/// The processes of a strategy. Every process must make the same calls. If the `work` of a call throws in one process,
/// the call throws in all of them, so none is left waiting for the others.
class ProcessGroup {
 public:
  explicit ProcessGroup(NoStrategy /*none*/) {}

  template <class Strategy>
  explicit ProcessGroup(Strategy& strategy)
      : first_rank_(strategy.first_rank()), local_replicas_(strategy.local_replicas()) {
    if (strategy.local_replicas() == strategy.replicas()) return;
    ranks_ = strategy.replicas();
    on_each_replica_ = [&strategy](FunctionRef<void()> job) { strategy.run([&] { job(); }); };
  }

  /// Whether this is the process of replica 0.
  bool is_first() const { return first_rank_ == 0; }

  bool spans_processes() const { return ranks_ > 1; }

  /// The length of what `all_gather` and `all_to_all` return: the number of replicas, or 1 in a job of one process.
  int ranks() const { return ranks_; }

  bool has_replica(std::int64_t rank) const { return rank >= first_rank_ && rank < first_rank_ + local_replicas_; }

  /// Runs `work` once in each process. Returns its result in the process of each replica, by rank; in a job of one
  /// process, just the one result.
  std::vector<std::string> all_gather(FunctionRef<std::string()> work) const {
    if (!on_each_replica_) return {work()};
    std::string own;
    try {
      own = work() + succeeded;
    } catch (const std::exception& error) {
      own = std::string(cause_of(error)) + failed;
    }
    std::vector<std::string> results;
    on_each_replica_([&] {
      Communicator& link = *host_group().communicator;
      std::vector<std::string> gathered = all_gather_strings(link, own);
      if (link.rank() == first_rank_) results = std::move(gathered);
    });
    for (std::size_t rank = 0; rank < results.size(); ++rank) {
      if (results[rank].empty()) ByteBuffer::refuse_other_type();
      const char status = results[rank].back();
      results[rank].pop_back();
      if (status != succeeded) fail("in the process of replica ", rank, ": ", results[rank]);
    }
    return results;
  }

  /// The largest result of `work` in any process.
  Index largest(FunctionRef<Index()> work) const {
    Index most = std::numeric_limits<Index>::min();
    for (const std::string& result : all_gather([&] { return text(work()); }))
      most = std::max<Index>(most, std::stoll(result));
    return most;
  }

  /// `work` returns the cause of a failure, or an empty string. This returns the cause of the lowest rank that has one.
  std::string first_failure(FunctionRef<std::string()> work) const {
    for (const std::string& cause : all_gather(work)) {
      if (!cause.empty()) return cause;
    }
    return {};
  }

  /// Sends `messages[r]` to the process of replica `r`. Returns what was sent to this process, at the first rank of
  /// each sender. If that sent to several replicas here, its messages are joined.
  std::vector<ByteBuffer> all_to_all(std::vector<ByteBuffer> messages) const {
    if (!on_each_replica_) return messages;
    Index block = 0;
    for (const ByteBuffer& message : messages) block = std::max<Index>(block, std::ssize(message.bytes));
    // Each block is a string with its length, and then padding.
    block = largest([&] { return block; }) + Index{sizeof(std::size_t)};

    std::vector<std::string> received(local_replicas_);
    on_each_replica_([&] {
      Communicator& link = *host_group().communicator;
      ByteBuffer sent;
      for (int rank = 0; rank < ranks_; ++rank) {
        if (link.rank() == first_rank_) sent.put(messages[rank].bytes);
        sent.bytes.resize((rank + 1) * block);
      }
      std::string& blocks = received[link.rank() - first_rank_];
      blocks.resize(sent.bytes.size());
      const Segment segment{sent.bytes.data(), blocks.data(), block, DType::u8};
      link.perform({{&segment, 1}, {}, link.topology().all_axes(), Operation::all_to_all});
    });
    std::vector<ByteBuffer> inbox(ranks_);
    for (const std::string& blocks : received) {
      for (int rank = 0; rank < ranks_; ++rank)
        inbox[rank].bytes += ByteBuffer(blocks.substr(rank * block, block)).take<std::string>();
    }
    return inbox;
  }

  /// Runs `work` in the first process, and returns its result in all. `T` is a number, a bool or a string.
  template <class T>
  T broadcast(FunctionRef<T()> work) const {
    const auto serialized = [&] {
      ByteBuffer out;
      if (is_first()) out.put(work());
      return out.bytes;
    };
    return ByteBuffer(all_gather(serialized)[0]).take<T>();
  }

  /// Runs `work` in each process, and returns once all have finished.
  void run(FunctionRef<void()> work) const {
    all_gather([&] {
      work();
      return std::string();
    });
  }

  /// The same, but only the first process runs `work`.
  void run_in_first(FunctionRef<void()> work) const {
    run([&] { is_first() ? work() : void(); });
  }

 private:
  // The last byte of what a process sends.
  static constexpr char succeeded = 1;
  static constexpr char failed = 0;

  int first_rank_ = 0;
  int local_replicas_ = 1;
  int ranks_ = 1;
  std::function<void(FunctionRef<void()>)> on_each_replica_;  ///< Empty in a job of one process.
};

}  // namespace weft::detail
