// A cotangent, with the mask of the elements that reach the loss.
//
// `where` sends zeros into the branch that it did not take, and zero times that branch's NaN would be NaN. So the
// condition travels backwards beside the cotangent, and is applied last.
#pragma once

#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/reduce.hpp"

namespace weft::detail {

/// The mask of a sum from shape `from` to shape `to`: an element is unmasked if any of its terms is.
constexpr Var mask_of_reduction(const Var& mask, const Shape& from, const Shape& to) {
  return broadcasts_to(mask.shape(), to) ? mask : build::reduce_to(build::broadcast(mask, from), Reduction::max, to);
}

struct Cotangent {
  Var value;
  Var mask;            ///< If it exists, it broadcasts to `value`, and the true cotangent is zero where it is false.
  bool clean = false;  ///< Whether `value` is known to hold those zeros already.

  constexpr Var resolved() const { return mask.exists() && !clean ? where(mask, value, 0) : value; }

  /// Only the elements where `condition` holds.
  constexpr Cotangent restricted(const Var& condition) const {
    return {value, mask.exists() ? mask & condition : condition};
  }

  /// After `view`, a function that moves elements and fills any gaps with zero or false.
  template <class View>
  constexpr Cotangent moved(const View& view) const {
    return {view(value), mask.exists() ? view(build::broadcast(mask, value.shape())) : mask, clean};
  }

  /// The cotangent of a value of this `shape` that was broadcast.
  constexpr Cotangent summed_to(const Shape& shape) const {
    const Var sum = build::reduce_to(resolved(), Reduction::sum, shape);
    return {sum, mask.exists() ? mask_of_reduction(mask, value.shape(), shape) : mask, true};
  }

  /// Of a minimum or maximum: the elements that equal it share equally. `total` counts them.
  template <class Total>
  constexpr Cotangent among_winners(const Var& wins, const Total& total) const {
    const Var winners = build::cast(total(build::cast(wins, DType::f32)), value.type());
    return Cotangent{build::broadcast(value / winners, wins.shape()), mask}.restricted(wins);
  }

  constexpr Cotangent plus(const Cotangent& other) const {
    if (!value.exists()) return other;
    if (mask.id == other.mask.id) return {value + other.value, mask, clean && other.clean};
    return {resolved() + other.resolved(), mask.exists() && other.mask.exists() ? mask | other.mask : Var{}, true};
  }
};

}  // namespace weft::detail
