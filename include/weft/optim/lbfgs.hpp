// Limited-memory BFGS, for smooth losses that are the same function at every step.
#pragma once

#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>

#include "weft/optim/parameters.hpp"
#include "weft/tensor/arranging.hpp"
#include "weft/tensor/control.hpp"
#include "weft/tensor/flatten.hpp"
#include "weft/tensor/grad.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft::optim {

/// Estimates the inverse Hessian from the last `History` moves. The model's parameters must have one element type.
template <class Model, Index History = 10>
struct Lbfgs {
  static_assert(History > 1, "weft: L-BFGS needs a history of at least 2");
  using Vector = typename detail::Flattening<Trainable<Model>>::Vector;
  using T = typename Vector::value_type;
  static_assert(!detail::NarrowFloat<T>,
                "weft: small updates vanish in half precision; keep the weights in float and use mixed_precision");

  /// Newest first, with zeros where there is none yet: each move, and how it changed the gradient.
  Tensor<T, History, Vector::size()> moves;
  Tensor<T, History, Vector::size()> changes;

  /// Makes one move, and returns `loss(model)` from before it. It calls `loss` as often as its line search needs, so it
  /// works only under `compile`. If no move lowers the loss, the model stays and the history is forgotten.
  template <class Loss>
  constexpr Tensor<T> step(const Loss& loss, Model& model) {
    const auto at = [&](const Vector& x) {
      const auto [value, slopes] = value_and_grad(loss)(moved_to(model, x));
      return Point{cast<T>(value), flatten(trainable(slopes))};
    };
    const Vector x = flatten(trainable(model));
    const Point start = at(x);
    const Vector direction = -newton_step(start.gradient);
    const Search found = search([&](const Tensor<T>& length) { return at(x + length * direction); }, start, direction);

    const Tensor<bool> moved = found.low > 0;
    const Vector move = where(moved, found.low * direction, 0);
    const Vector change = found.gradient - start.gradient;
    const auto remember = [&](auto& history, const Vector& newest) {
      const Tensor shifted = concatenate<0>(expand_dims<0>(newest), slice<0, 0, History - 1>(history));
      history = where(sum(move * change) > 0, shifted, where(moved, history, 0));
    };
    remember(moves, move);
    remember(changes, change);
    model = moved_to(model, x + move);
    return start.value;
  }

 private:
  static constexpr Model moved_to(const Model& model, const Vector& x) {
    Model moved = model;
    const Trainable<Model> parameters = unflatten(trainable(model), x);
    for_each_parameter([](auto& leaf, const auto& value) { leaf = value; }, moved, parameters);
    return moved;
  }

  struct Point {
    Tensor<T> value;
    Vector gradient;
  };

  /// The lengths that are known to be too short and too long, and the gradient at the first.
  struct Search {
    Tensor<T> low;
    Tensor<T> high;
    Vector gradient;
    Tensor<bool> is_done;
    Tensor<std::int32_t> trials;
  };

  /// The two-loop recursion. With no history, it scales the gradient to a length of 1 at most.
  constexpr Vector newton_step(const Vector& gradient) const {
    const Tensor curvatures = sum<1>(moves * changes);
    const Tensor weights = where(curvatures > 0, 1 / curvatures, 0);
    const auto inward = [](const Vector& q, const auto& entry) {
      const auto& [move, change, weight] = entry;
      const Tensor<T> share = weight * sum(move * q);
      return std::pair(q - share * change, share);
    };
    const auto outward = [](const Vector& r, const auto& entry) {
      const auto& [move, change, weight, share] = entry;
      return std::pair(r + (share - weight * sum(change * r)) * move, None{});
    };
    const auto [q, shares] = scan(inward, gradient, std::tuple(moves, changes, weights));
    const Tensor newest = slice<0, 0, 1>(curvatures);
    const Tensor scale =
        where(newest > 0, newest / sum(square(slice<0, 0, 1>(changes))), 1 / maximum(norm(gradient), 1));
    return scan(outward, scale * q, std::tuple(flip<0>(moves), flip<0>(changes), flip<0>(weights), flip<0>(shares)))
        .first;
  }

  /// Doubles and bisects the length until it meets Wolfe's conditions. A loss of NaN counts as too long.
  static constexpr Search search(const auto& along, const Point& start, const Vector& direction) {
    constexpr int most_trials = 40;
    const Tensor<T> slope = sum(start.gradient * direction);
    const auto next = [&](const Search& s) {
      const Tensor<T> length = where(isfinite(s.high), (s.low + s.high) / 2, maximum(2 * s.low, 1));
      const Point point = along(length);
      const Tensor<bool> falls = point.value <= start.value + 1e-4 * length * slope;
      const Tensor<bool> flattens = sum(point.gradient * direction) >= 0.9 * slope;
      return Search{where(falls, length, s.low), where(falls, s.high, length), where(falls, point.gradient, s.gradient),
                    falls & flattens, s.trials + 1};
    };
    const auto goes_on = [&](const Search& s) { return (slope < 0) & !s.is_done & (s.trials < most_trials); };
    return while_loop(goes_on, next, Search{0, std::numeric_limits<T>::infinity(), start.gradient, false, 0});
  }
};

}  // namespace weft::optim
