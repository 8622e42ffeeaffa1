// The gradient of a pendulum's path through STEPS steps of the classical Runge-Kutta method.
#include <cstdint>
#include <iostream>
#include <utility>
#include <weft/weft.hpp>

using namespace weft;

using State = Tensor<float, 2>;

constexpr auto loss_of = [](const Tensor<float>& gravity, const State& first) {
  const auto slope = [&](const State& x) -> State {
    return concatenate<0>(slice<0, 1, 2>(x), -gravity * sin(slice<0, 0, 1>(x)));
  };
  const auto step = [&](const State& x, const Tensor<std::int32_t>& /*number*/) {
    constexpr float dt = 1.f / STEPS;
    const State k1 = slope(x);
    const State k2 = slope(x + dt / 2 * k1);
    const State k3 = slope(x + dt / 2 * k2);
    const State k4 = slope(x + dt * k3);
    return std::pair(x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None{});
  };
  return sum(square(scan(step, first, iota<std::int32_t, STEPS>()).first));
};

int main() { std::cout << compile(grad(loss_of))(Tensor<float>(9.8f), State{1, 0}) << '\n'; }
