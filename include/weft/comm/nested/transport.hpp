// Composes two transports: one among the replicas of a process, and one between the processes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "weft/comm/nested/replica.hpp"
#include "weft/comm/nested/split.hpp"

namespace weft {

/// Each replica of `Outer`, called a process here, runs an `Inner` with an equal share of the mesh. An all-reduce is a
/// reduce-scatter inside, an all-reduce across and an all-gather inside. Segments are host memory, which the replicas
/// of an `Inner` must share. Both transports name their `Options`, and `Outer` has `available_replicas`.
template <class Inner, class Outer>
class Nested {
 public:
  using InnerOptions = typename Inner::Options;
  using OuterOptions = typename Outer::Options;

  explicit Nested(const Topology& topology, const InnerOptions& inner = {}, const OuterOptions& outer = {})
      : split_(detail::split_mesh(topology, Outer::available_replicas(outer))), outer_(split_.outer, outer) {
    inners_.resize(outer_.local_replicas());
    outer_.run([&](int process, Communicator& link) {
      check_same_share(link);
      inners_[process] = std::make_unique<Inner>(split_.inner, inner);
    });
    Index chunk_bytes = detail::default_chunk_bytes;
    if constexpr (requires { outer.chunk_bytes; }) chunk_bytes = outer.chunk_bytes;
    for (int local = 0; local < local_replicas(); ++local) {
      replicas_.push_back(std::make_unique<detail::NestedReplica>(topology, first_rank() + local, chunk_bytes));
    }
  }

  static int available_replicas(const InnerOptions& inner = {}, const OuterOptions& outer = {}) {
    return Outer::available_replicas(outer) * Inner::available_replicas(inner);
  }

  int local_replicas() const { return outer_.local_replicas() * per_process(); }
  int first_rank() const { return outer_.first_rank() * per_process(); }

  /// A mismatch throws on every replica. Any other failure is that of its process, and `Outer` decides what follows.
  void run(ReplicaJob job) {
    outer_.run([&](int process, Communicator& outer) {
      inners_[process]->run([&](int place, Communicator& inner) {
        const int local = process * per_process() + place;
        replicas_[local]->serve(job, local, inner, outer);
      });
    });
  }

  void wait_for_processes() { detail::wait_for_processes(outer_, split_.outer.replicas()); }

 private:
  int per_process() const { return split_.inner.replicas(); }

  /// Throws unless every process runs the same number of replicas. Hosts with different numbers of cores would default
  /// to different ones.
  void check_same_share(Communicator& link) const {
    const std::int32_t own = per_process();
    std::vector<std::int32_t> shares(link.topology().replicas());
    const Segment segment{&own, shares.data(), 1, DType::i32};
    link.perform({{&segment, 1}, Reduction::sum, link.topology().all_axes(), Operation::all_gather});
    for (std::size_t process = 1; process < shares.size(); ++process) {
      if (shares[process] == shares[0]) continue;
      detail::fail("process 0 would run ", shares[0], " replicas and process ", process, " would run ", shares[process],
                   ". Give the strategy the same number of replicas in every process");
    }
  }

  detail::MeshSplit split_;
  Outer outer_;
  std::vector<std::unique_ptr<detail::NestedReplica>> replicas_;
  std::vector<std::unique_ptr<Inner>> inners_;
};

}  // namespace weft
