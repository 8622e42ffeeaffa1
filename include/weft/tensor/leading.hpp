// Masks and weights that match the leading axes of their values, where NumPy's rules would match the trailing ones.
#pragma once

#include "weft/tensor/views.hpp"

namespace weft::detail {

template <class Values, class Weights>
constexpr Shape leading_shape() {
  static_assert(Weights::rank <= Values::rank && broadcasts_to(Weights::shape, Values::shape.axes(0, Weights::rank)),
                "weft: a mask or weights must match the leading axes of the values");
  Shape shape = Weights::shape;
  while (shape.rank < Values::rank) shape = shape.then(1);
  return shape;
}

/// `weights`, with axes of 1 added so that it broadcasts over the trailing axes of `Values`.
template <class Values, class Weights>
constexpr auto leading(const Weights& weights) {
  return reshape_to<leading_shape<typename Values::Evaluated, typename Weights::Evaluated>()>(weights);
}

}  // namespace weft::detail
