// Stochastic gradient descent with momentum.
#pragma once

#include "weft/optim/flush.hpp"
#include "weft/optim/layerwise.hpp"

namespace weft::optim {

/// velocity = momentum * velocity + gradient, and then weight -= learning_rate * velocity.
template <class Model>
struct Sgd {
  Tensor<float> learning_rate = 1e-2f;
  Tensor<float> momentum = 0.f;
  Trainable<Model> velocity = detail::zero_tree<Trainable<Model>>();

  constexpr void update(Model& model, const Model& gradients) {
    const auto descend = [&]<class Leaf>(Leaf& weight, const Leaf& gradient, Leaf& v) {
      using T = typename Leaf::value_type;
      v = detail::flushed(detail::operand<T>(momentum) * v + gradient);
      weight -= detail::operand<T>(learning_rate) * v;
    };
    detail::update_parameters(descend, detail::no_flags, model, gradients, velocity);
  }
};

}  // namespace weft::optim
