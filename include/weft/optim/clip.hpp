// Gradient clipping. Apply it to gradients that have been summed over the replicas, as those of a `global_mean` are.
#pragma once

#include <limits>
#include <type_traits>

#include "weft/optim/parameters.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

/// A sum of squares that does not overflow. Those of floats always fit in a double. Those of large doubles do not, so
/// they are summed again in a smaller unit.
struct Squares {
  static constexpr double unit = 0x1p-600;

  Tensor<double> plain = 0;
  Tensor<double> large = 0;

  template <class Leaf>
  constexpr void add(const Leaf& leaf) {
    plain += sum(square(operand<double>(leaf)));
    if constexpr (std::is_same_v<typename Leaf::value_type, double>)
      large += sum(square(where(abs(leaf) < 0x1p400, 0, leaf) * unit));
  }
};

template <class Tree>
constexpr Squares squares_of(const Tree& tree) {
  Squares squares;
  optim::for_each_parameter([&](const auto& leaf) { squares.add(leaf); }, tree);
  return squares;
}

/// What brings a norm down to a limit, as two factors, since their product can be too small to hold. It is exactly 1
/// if the norm is no larger. It is NaN if an element is not finite or the limit is negative, so that shows.
struct ClipFactor {
  Tensor<double> coarse;
  Tensor<double> fine;

  /// `Sums` is `Squares`. As a template parameter, it keeps this from being compiled where it is not used.
  template <class Sums, class Limit>
  static constexpr ClipFactor of(const Sums& squares, const Limit& limit) {
    if constexpr (Number<Limit>) {
      if (!(limit > 0)) refuse("weft: the limit of a norm must be above 0");
    }
    constexpr double faint = 0x1p-100;
    const Tensor bound = operand<double>(limit);
    const Tensor overflowed = (squares.plain == infinity) & (squares.large > 0);
    const Tensor unit = where(overflowed, full<double>(Squares::unit), 1);
    const Tensor norm = sqrt(where(overflowed, squares.large, squares.plain));
    const Tensor ratio = where(isfinite(norm) & (bound >= 0), bound / norm, std::numeric_limits<double>::quiet_NaN());
    const Tensor fits = isfinite(norm) & (norm <= bound * unit);
    const Tensor shift = where((ratio < faint) & !overflowed, full<double>(faint), 1);
    return {where(fits, 1, unit * shift), where(fits, 1, ratio / shift)};
  }

  template <class Leaf>
  constexpr void apply(Leaf& leaf) const {
    using T = typename Leaf::value_type;
    leaf = leaf * operand<T>(coarse) * operand<T>(fine);
  }
};

}  // namespace detail

namespace optim {

/// The Euclidean norm of all the parameters of a tree together.
template <class Tree>
constexpr Tensor<float> global_norm(const Tree& tree) {
  return cast<float>(sqrt(detail::squares_of(tree).plain));
}

/// `gradients`, scaled down so that their global norm is at most `limit`: a number, or a `Tensor<float>`.
template <class Tree>
constexpr Tree clip_by_global_norm(Tree gradients, const auto& limit) {
  const auto factor = detail::ClipFactor::of(detail::squares_of(gradients), limit);
  for_each_parameter([&](auto& leaf) { factor.apply(leaf); }, gradients);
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
