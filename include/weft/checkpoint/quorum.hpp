// Brings the processes of a job to one verdict on work that each does alone, such as reading a file.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "weft/checkpoint/entry.hpp"
#include "weft/comm/all_gather_strings.hpp"
#include "weft/io/messages.hpp"
#include "weft/replicas/byte_buffer.hpp"
#include "weft/replicas/group.hpp"

namespace weft::detail {

class Quorum {
 public:
  explicit Quorum(NoStrategy /*none*/) {}

  template <class Strategy>
  explicit Quorum(Strategy& strategy) : first_rank_(strategy.first_rank()), local_replicas_(strategy.local_replicas()) {
    if (strategy.local_replicas() == strategy.replicas()) return;
    gather_ = [&strategy](const ByteBuffer& own) {
      std::vector<ByteBuffer> all;
      strategy.run([&] {
        Communicator& link = *host_group().communicator;
        std::vector<std::string> gathered = all_gather_strings(link, own.bytes);
        if (link.rank() == strategy.first_rank()) all = std::vector<ByteBuffer>(gathered.begin(), gathered.end());
      });
      return all;
    };
  }

  /// True in one process.
  bool leads() const { return first_rank_ == 0; }

  bool has_replica(std::int64_t rank) const { return rank >= first_rank_ && rank < first_rank_ + local_replicas_; }

  /// Every process calls this, and gets what `work` returned in the process of each replica, by rank. If it throws in
  /// one process, this throws in all.
  std::vector<std::string> ask(FunctionRef<std::string()> work) const {
    if (!gather_) return {work()};
    ByteBuffer own;
    try {
      const std::string answer = work();
      own.put(true);
      own.put(answer);
    } catch (const std::exception& error) {
      own.put(false);
      own.put(std::string(cause_of(error)));
    }
    std::vector<std::string> answers;
    for (ByteBuffer& wire : gather_(own)) {
      if (!wire.take<bool>()) fail("in the process of replica ", answers.size(), ": ", wire.take<std::string>());
      answers.push_back(wire.take<std::string>());
    }
    return answers;
  }

  std::vector<ByteBuffer> ask_for_wires(FunctionRef<ByteBuffer()> work) const {
    std::vector<ByteBuffer> wires;
    for (std::string& bytes : ask([&] { return work().bytes; })) wires.emplace_back().bytes = std::move(bytes);
    return wires;
  }

  /// The same, for work that has no answer.
  void run(FunctionRef<void()> work) const {
    ask([&] {
      work();
      return std::string();
    });
  }

 private:
  int first_rank_ = 0;
  int local_replicas_ = 1;
  std::function<std::vector<ByteBuffer>(const ByteBuffer&)> gather_;  ///< Empty in a job of one process.
};

}  // namespace weft::detail
