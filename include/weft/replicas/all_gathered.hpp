// Collects a few numbers from every replica, so that all processes can take the same decision.
#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/core/fixed_array.hpp"

namespace weft::detail {

/// A `Value` is an `Index`, or a struct of nothing else.
template <class Value>
class AllGathered {
 public:
  AllGathered(int replicas, int local_replicas)
      : replicas_(replicas),
        one_process_(replicas == local_replicas),
        values_(Index{replicas} * (one_process_ ? 1 : local_replicas)) {}

  /// Every replica calls this in the same job.
  void contribute(int local, Communicator& link, const Value& own) {
    if (one_process_) {
      values_[link.rank()] = own;
      return;
    }
    const Segment segment{&own, values_.begin() + Index{local} * replicas_, words, DType::i64};
    link.perform({{&segment, 1}, Reduction::sum, link.topology().all_axes(), Operation::all_gather});
  }

  /// One replica's value, once that job is over.
  const Value& operator[](int rank) const { return values_[rank]; }

 private:
  static constexpr Index words = Index{sizeof(Value)} / size_of(DType::i64);

  int replicas_;
  bool one_process_;
  FixedArray<Value> values_;
};

}  // namespace weft::detail
