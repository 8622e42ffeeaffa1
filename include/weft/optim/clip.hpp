// Gradient clipping. Apply it to gradients that have been summed over the replicas, as those of a `global_mean` are.
#pragma once

#include "weft/optim/parameters.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

template <class Leaf>
constexpr auto squared_norm(const Leaf& leaf) {
  return cast<float>(sum(square(leaf)));
}

/// What brings a norm down to `limit`: exactly 1 if it is no larger, and NaN if it is not finite, so that shows.
template <class Limit>
constexpr Tensor<float> clip_factor(const Tensor<float>& norm, const Limit& limit) {
  if constexpr (Number<Limit>) {
    if (!(limit > 0)) refuse("weft: the limit of a norm must be above 0");
  }
  return where(norm <= limit, 1.f, limit / norm) + norm * 0;
}

}  // namespace detail

namespace optim {

/// The Euclidean norm of all the parameters of a tree together.
template <class Tree>
constexpr Tensor<float> global_norm(const Tree& tree) {
  Tensor<float> total = 0.f;
  for_each_parameter([&](const auto& leaf) { total += detail::squared_norm(leaf); }, tree);
  return sqrt(total);
}

/// `gradients`, scaled down so that their global norm is at most `limit`: a number, or a `Tensor<float>`.
template <class Tree>
constexpr Tree clip_by_global_norm(Tree gradients, const auto& limit) {
  detail::scale_parameters(gradients, detail::clip_factor(global_norm(gradients), limit));
  return gradients;
}

/// The same for each leaf by itself.
template <class Tree>
constexpr Tree clip_by_norm(Tree gradients, const auto& limit) {
  for_each_parameter([&](auto& leaf) { leaf = clip_by_global_norm(leaf, limit); }, gradients);
  return gradients;
}

}  // namespace optim
}  // namespace weft
