// Rotary position embeddings (Su et al., 2021).
#pragma once

#include <cstdint>

#include "weft/ops/primitives/trigonometry.hpp"
#include "weft/tensor/arranging.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/views.hpp"

namespace weft::nn {

/// Turns each of the `Heads` of `x` [batch, tokens, width] by the integer `positions`, which are [tokens] or [batch,
/// tokens]. In a head of size n, elements i and i + n / 2 are a pair, as in the transformers package. Their angle is
/// position / Base^(2 i / n), computed in double so that it stays accurate in a long sequence.
template <Index Heads, double Base = 10000.0, Expression X, Expression Positions>
constexpr typename X::Evaluated rotary(const X& x, const Positions& positions) {
  static_assert(X::rank == 3 && X::shape[2] % (2 * Heads) == 0,
                "weft: rotary takes [batch, tokens, width], with heads of an even size");
  static_assert(IntegerElement<typename Positions::value_type> && Positions::rank > 0 &&
                    Positions::shape[Positions::rank - 1] == X::shape[1] &&
                    detail::broadcasts_to(Positions::shape, X::shape.axes(0, 2)),
                "weft: the positions of rotary are integers, [tokens] or [batch, tokens]");
  static_assert(Base > 0, "weft: the base of rotary must be above 0");
  using T = typename X::value_type;
  using Wide = detail::Compute<T>;
  constexpr Index pairs = X::shape[2] / Heads / 2;

  const auto frequencies = pow(full<double>(Base), iota<double, pairs>() * (-1.0 / pairs));
  const Tensor angles = reshape<-1, X::shape[1], 1, 1, 1>(cast<double>(positions)) * frequencies;
  const Tensor cosines = cast<Wide>(cos(angles));
  const Tensor sines = cast<Wide>(sin(angles)) * (iota<Wide, 2, 1>() * 2 - 1);
  const Tensor halves = reshape<X::shape[0], X::shape[1], Heads, 2, pairs>(cast<Wide>(x));
  return cast<T>(reshape<X::shape[0], X::shape[1], X::shape[2]>(halves * cosines + flip<3>(halves) * sines));
}

}  // namespace weft::nn
