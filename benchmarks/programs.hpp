// Whole programs with loops and linear algebra in them: a recurrent network, an ODE solve and a Gaussian process.
#pragma once

#include <cstdint>
#include <weft/linalg.hpp>

#include "classifier.hpp"

namespace bench {

template <Index Width>
struct SequenceClassifier {
  nn::Lstm<Width, Width> lstm;
  nn::Linear<Width, classes> head;
  constexpr auto operator()(const auto& xs) const { return head(lstm(xs).first.first); }
};

template <Index Steps, Index Batch, Index Width>
Trial lstm() {
  using Model = SequenceClassifier<Width>;
  return step_trial(classifier_step, drawn_model<Model>(), optim::Adam<Model>{}, input<Steps, Batch, Width>(1),
                    indices<Batch>(2, classes));
}

/// The gradient, by its four rates, of where a predator and its prey are after two units of time.
template <Index Steps>
Trial rk4() {
  using State = Tensor<float, 2>;
  constexpr auto loss = [](const Tensor<float, 4>& rates, const State& first) {
    const auto slope = [&](const State& x) -> State {
      const auto [birth, predation, growth, death] = unstack(rates);
      const auto [prey, predators] = unstack(x);
      return stack(prey * (birth - predation * predators), predators * (growth * prey - death));
    };
    const auto step = [&](const Tensor<std::int32_t>& /*number*/, const State& x) {
      constexpr float dt = 2.f / Steps;
      const State k1 = slope(x);
      const State k2 = slope(x + dt / 2 * k1);
      const State k3 = slope(x + dt / 2 * k2);
      const State k4 = slope(x + dt * k3);
      return x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    };
    return sum(square(fori_loop<Steps>(step, first)));
  };
  return function_trial(grad(loss), Tensor(1 + input<4>(1, 0.5f)), Tensor(1 + input<2>(2, 0.5f)));
}

/// The negative log-likelihood, by the logarithms of the length, the variance and the noise.
inline constexpr auto gaussian_process_loss =
    []<Index Points>(const Tensor<double, 3>& logs, const Tensor<double, Points>& x, const Tensor<double, Points>& y) {
      const auto [length, variance, noise] = unstack(exp(logs));
      const Tensor scaled = x / length;
      const Tensor covariance = variance * exp(-0.5 * square(reshape<Points, 1>(scaled) - scaled));
      const Tensor factor = linalg::cholesky(covariance + noise * eye<double, Points>());
      return 0.5 * sum(square(linalg::solve_triangular(factor, y))) + sum(log(linalg::diagonal(factor)));
    };

template <Index Points>
Trial gaussian_process() {
  constexpr auto both = [](const auto&... arguments) {
    const auto [value, gradient] = value_and_grad(gaussian_process_loss)(arguments...);
    return cast<float>(concatenate<0>(reshape<1>(value), gradient));
  };
  return function_trial(both, Tensor(cast<double>(input<3>(1))), Tensor(cast<double>(input<Points>(2, 4))),
                        Tensor(cast<double>(input<Points>(3))));
}

}  // namespace bench
