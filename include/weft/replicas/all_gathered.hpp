// Asks every replica for a few numbers, so that all processes can come to the same verdict.
#pragma once

#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// A `Value` is an `Index`, or a struct of nothing else.
template <class Value>
class AllGathered {
 public:
  AllGathered(int replicas, int local_replicas)
      : replicas_(replicas),
        one_process_(replicas == local_replicas),
        values_(static_cast<std::size_t>(replicas) * (one_process_ ? 1 : local_replicas)) {}

  /// Every replica calls this in the same job.
  void contribute(int local, Communicator& link, const Value& own) {
    if (one_process_) {
      values_[link.rank()] = own;
      return;
    }
    const Segment segment{&own, values_.data() + Index{local} * replicas_, words, DType::i64};
    link.perform({{&segment, 1}, Reduction::sum, link.topology().all_axes(), Operation::all_gather});
  }

  /// Once that job is over.
  const Value& operator[](int rank) const { return values_[rank]; }

 private:
  static constexpr Index words = Index{sizeof(Value)} / size_of(DType::i64);

  int replicas_;
  bool one_process_;
  std::vector<Value> values_;
};

}  // namespace weft::detail
