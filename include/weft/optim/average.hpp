// An average of a model's weights over its last updates, which often evaluates better than the weights themselves.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/optim/parameters.hpp"
#include "weft/tensor/select.hpp"

namespace weft::optim {

/// An exponential moving average. Until it has seen 1 / (1 - decay) models it is their plain mean, so it owes nothing
/// to its first value, and a `decay` of 1 keeps that mean for good.
template <class Model>
struct MovingAverage {
  Tensor<float> decay = 0.9999f;
  Tensor<std::int64_t> count = 0;
  Model model = detail::zero_tree<Model>();

  /// `Frozen` leaves are averaged too, so that a batch norm's statistics suit the averaged weights. Those that are not
  /// float or double are copied.
  constexpr void update(const Model& latest) {
    const Tensor kept = minimum(decay, cast<float>(count) / cast<float>(count + 1));
    const auto blend = [&]<class Leaf>(Leaf& average, const Leaf& leaf) {
      if constexpr (std::is_floating_point_v<typename Leaf::value_type>) {
        // A mask may hold infinities, whose difference would be NaN.
        average = where(isinf(leaf), leaf, leaf + (average - leaf) * detail::operand<typename Leaf::value_type>(kept));
      } else {
        average = leaf;
      }
    };
    for_each_leaf(blend, model, latest);
    count += 1;
  }
};

}  // namespace weft::optim
