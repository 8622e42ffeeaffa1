// Training and evaluation. The mode is a type, so each has its own graph and neither pays for the other.
#pragma once

#include "weft/tensor/random.hpp"

namespace weft::nn {

/// Give each step its own key, as in `nn::Training{random::fold_in(key, adam.step)}`.
struct Training {
  static constexpr bool training = true;
  Key key;

  /// The mode for one part of a model. Parts with different numbers, which may be tensors, draw independently.
  constexpr Training part(const auto& number) const { return {random::fold_in(key, number)}; }
};

struct Evaluation {
  static constexpr bool training = false;

  constexpr Evaluation part(const auto& /*number*/) const { return {}; }
};

template <class M>
concept Mode = detail::OneOf<M, Training, Evaluation>;

}  // namespace weft::nn
