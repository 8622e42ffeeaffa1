// Asks every replica for a few numbers, so that all processes can come to the same verdict.
#pragma once

#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// An `Answer` is an `Index`, or a struct of nothing else.
template <class Answer>
class Poll {
 public:
  Poll(int replicas, int local_replicas)
      : replicas_(replicas),
        one_process_(replicas == local_replicas),
        answers_(static_cast<std::size_t>(replicas) * (one_process_ ? 1 : local_replicas)) {}

  /// Every replica calls this in the same job.
  void answer(int local, Communicator& link, const Answer& own) {
    if (one_process_) {
      answers_[link.rank()] = own;
      return;
    }
    const Segment segment{&own, answers_.data() + Index{local} * replicas_, words, DType::i64};
    link.perform({{&segment, 1}, Reduction::sum, link.topology().all_axes(), Operation::all_gather});
  }

  /// Once that job is over.
  const Answer& operator[](int rank) const { return answers_[rank]; }

 private:
  static constexpr Index words = Index{sizeof(Answer)} / size_of(DType::i64);

  int replicas_;
  bool one_process_;
  std::vector<Answer> answers_;
};

}  // namespace weft::detail
