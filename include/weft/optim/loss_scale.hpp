// Dynamic loss scaling, which keeps the gradients of half-precision products from vanishing.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/optim/guarded.hpp"
#include "weft/tensor/grad.hpp"

namespace weft::optim {

///     auto [loss, grads] = scaling.value_and_grad(mixed_precision<half>(loss_of))(model, batch);
///     scaling.update(adam, model, grads);
struct LossScale {
  static constexpr float largest = 0x1p24f;

  Tensor<float> scale = 0x1p15f;  ///< Stays between 1 / largest and largest.
  Tensor<std::int64_t> growth_interval = 2000;
  Tensor<std::int64_t> finite_steps = 0;  ///< Since the scale last changed.
  Tensor<std::int64_t> skipped_steps = 0;

  /// Like `weft::value_and_grad(f)`. The backward pass is scaled, and neither the loss nor the gradient that it gives.
  template <class F>
  constexpr auto value_and_grad(const F& f) const {
    return [f, by = scale]<class... Args>(Args&&... args) {
      const auto scaled = [&](auto&... trees) {
        detail::Graph& graph = detail::graph_of(by, trees...);
        const detail::Scoped<int> scope(graph.loss_scale, detail::Internals::var(by, graph).id);
        return detail::with_scaled_loss(f(trees...), by);
      };
      auto [values, gradients] = weft::value_and_grad(scaled)(std::forward<Args>(args)...);
      detail::scale_parameters(gradients, 1 / by);
      return std::pair(values.second, gradients);
    };
  }

  /// Has `optimizer` update `model` if every replica's gradients are finite, and returns whether they were. If not, the
  /// scale halves and nothing else changes. It doubles after `growth_interval` finite steps in a row.
  template <class Optimizer, class Model>
  constexpr Tensor<bool> update(Optimizer& optimizer, Model& model, const Model& gradients) {
    Tensor finite = all_finite(gradients);
    update_if(finite, optimizer, model, gradients);
    adapt(finite);
    return finite;
  }

  /// The part of `update` that changes the scale. As a template, it is compiled only where it is used.
  template <class = void>
  constexpr void adapt(const Tensor<bool>& finite) {
    const Tensor grows = finite & (finite_steps + 1 >= growth_interval);
    scale = clip(where(finite, where(grows, scale * 2, scale), scale / 2), 1 / largest, largest);
    finite_steps = where(finite & !grows, finite_steps + 1, 0);
    skipped_steps += !finite;
  }
};

}  // namespace weft::optim
