// Adam with Nesterov momentum (Dozat, 2016).
#pragma once

#include <cstdint>

#include "weft/optim/adam.hpp"

namespace weft::optim {

/// The defaults are Keras's. PyTorch's has an `epsilon` of 1e-8 and a `momentum_decay` of 0.004.
template <class Model>
struct Nadam {
  Tensor<float> learning_rate = 1e-3f;
  Tensor<float> beta1 = 0.9f;
  Tensor<float> beta2 = 0.999f;
  Tensor<float> epsilon = 1e-7f;
  Tensor<float> momentum_decay = 1.f;  ///< The momentum at step t is beta1 (1 - 0.96^(t momentum_decay) / 2).
  Tensor<std::int64_t> step = 0;
  Tensor<float> momentum_product = 1.f;
  Trainable<Model> first_moment = detail::zero_tree<Trainable<Model>>();
  Trainable<Model> second_moment = detail::zero_tree<Trainable<Model>>();

  constexpr void update(Model& model, const Model& gradients) {
    step += 1;
    const Tensor now = momentum_at(step);
    const Tensor next = momentum_at(step + 1);
    momentum_product *= now;
    const Tensor correction = sqrt(detail::weight_so_far(beta2, step));
    const Tensor of_moment = learning_rate * correction * next / (1 - momentum_product * next);
    const Tensor of_gradient = learning_rate * correction * (1 - now) / (1 - momentum_product);
    const Tensor floor = epsilon * correction;
    const detail::Moments moments(beta1, beta2);

    const auto descend = [&]<class Leaf>(Leaf& weight, const Leaf& gradient, Leaf& m, Leaf& v) {
      using detail::operand;
      using T = typename Leaf::value_type;
      moments.update(m, v, gradient);
      const auto bounded = elementwise<detail::SquarableOp>(gradient);
      weight -= (operand<T>(of_moment) * m + operand<T>(of_gradient) * bounded) / detail::root_above(v, floor);
    };
    detail::update_parameters(descend, detail::no_flags, model, gradients, first_moment, second_moment);
  }

 private:
  constexpr auto momentum_at(const auto& t) const {
    constexpr double log_of_base = -0.040821994520255166;  // Of 0.96.
    return beta1 * (1 - 0.5 * exp(cast<float>(t) * momentum_decay * log_of_base));
  }
};

}  // namespace weft::optim
