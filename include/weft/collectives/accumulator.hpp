// Gradient accumulation: several batches for one update, with one all-reduce.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/collectives/global_mean.hpp"
#include "weft/collectives/variables.hpp"
#include "weft/optim/parameters.hpp"

namespace weft::optim {

/// One step calls `add` for each batch, and another calls `take` and updates the model. It carries sums and a count,
/// so the mean is exact however the examples are shared among batches and replicas. Make it with
/// `strategy.local_variable`.
template <class Model>
struct Accumulator {
  SyncOnRead<Tensor<float>, Sum> loss;
  SyncOnRead<Tensor<float>, Sum> count;
  SyncOnRead<Trainable<Model>, Sum> gradients = {detail::zero_tree<Trainable<Model>>()};

  /// `total` is the sum of this replica's losses where `mask` holds, and `slopes` its gradient.
  template <Expression Total, Expression Mask>
  constexpr void add(const Total& total, const Model& slopes, const Mask& mask) {
    loss.add(cast<float>(total));
    detail::add_to(count.value, sum(cast<float>(mask)));
    for_each_parameter([](auto& held, const auto& slope) { held += slope; }, gradients.value, slopes);
  }

  /// The mean loss and its gradient over all replicas and all that was added, or zeros if nothing was. It starts anew.
  constexpr std::pair<Tensor<float>, Model> take() {
    Accumulator whole = *this;
    detail::sum_where_it_varies(whole, count.value);
    *this = zeros_like(*this);
    const Tensor divisor = where(whole.count.value > 0, whole.count.value, 1);
    const auto average = [&]<class Leaf>(Leaf& leaf, const Leaf& total) {
      leaf = total * (1 / detail::operand<typename Leaf::value_type>(divisor));
    };
    Model mean = detail::zero_tree<Model>();
    for_each_parameter(average, mean, whole.gradients.value);
    return {whole.loss.value / divisor, mean};
  }
};

}  // namespace weft::optim
