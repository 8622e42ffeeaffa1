// An average of a model's weights over its last updates, which often evaluates better than the weights themselves.
#pragma once

#include <cstdint>

#include "weft/optim/parameters.hpp"

namespace weft::optim {

/// An exponential moving average. Until it has seen 1 / (1 - decay) models it is their plain mean, so it owes nothing
/// to its first value, and a `decay` of 1 keeps that mean for good.
template <class Model>
struct MovingAverage {
  Tensor<float> decay = 0.9999f;
  Tensor<std::int64_t> count = 0;
  Model model = detail::zero_tree<Model>();

  /// What is not a parameter, such as a batch norm's running statistics, is copied.
  constexpr void update(const Model& latest) {
    const Tensor kept = minimum(decay, cast<float>(count) / cast<float>(count + 1));
    Model next = latest;
    const auto blend = [&]<class Leaf>(Leaf& leaf, const Leaf& average) {
      leaf = leaf + (average - leaf) * detail::operand<typename Leaf::value_type>(kept);
    };
    for_each_parameter(blend, next, model);
    model = next;
    count += 1;
  }
};

}  // namespace weft::optim
