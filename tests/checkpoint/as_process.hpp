// Lets each replica of a `run` act as a process of its own, so that threads can test what processes do between them.
#pragma once

#include <weft/core/function_ref.hpp>
#include <weft/replicas/group.hpp>

namespace test {

/// What `train::Checkpoints` asks of a strategy, for the replica whose thread constructs it.
class AsProcess {
 public:
  int first_rank() const { return link_->rank(); }
  static int local_replicas() { return 1; }
  int replicas() const { return link_->topology().replicas(); }
  static void run(weft::FunctionRef<void()> job) { job(); }

 private:
  const weft::Communicator* link_ = weft::detail::host_group().communicator;
};

}  // namespace test
