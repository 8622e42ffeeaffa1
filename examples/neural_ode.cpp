// Learns the law of a damped pendulum from noisy positions and velocities. A network stands for the unknown derivative,
// and its gradient comes back through every step of a Runge-Kutta solve.
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"
#include "support/svg.hpp"

using namespace weft;
namespace svg = support::svg;

constexpr float dt = 0.1f;
constexpr Index swings = 64;
constexpr Index observed_steps = 20;
constexpr Index predicted_steps = 150;

/// The states after each of `Steps` steps of dx/dt = slope(x).
template <Index Steps, class State>
constexpr auto solve(const auto& slope, const State& first) {
  const auto step = [&](const State& x, const Tensor<std::int32_t>& /*number*/) {
    const State k1 = slope(x);
    const State k2 = slope(x + dt / 2 * k1);
    const State k3 = slope(x + dt / 2 * k2);
    const State k4 = slope(x + dt * k3);
    const State next = x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    return std::pair(next, next);
  };
  return scan(step, first, iota<std::int32_t, Steps>()).second;
}

constexpr auto pendulum = [](const auto& state) {
  const auto [angle, velocity] = unstack<-1>(state);
  return stack<-1>(velocity, -sin(angle) - 0.15f * velocity);
};

struct Law {
  nn::Linear<2, 32> hidden;
  nn::Linear<32, 2> output;
  constexpr auto operator()(const auto& state) const { return output(tanh(hidden(state))); }
};

struct Swings {
  Tensor<float, swings, 2> first;
  Tensor<float, observed_steps, swings, 2> observed;
};

constexpr auto observe = compile<support::Backend>([](const Key& key) {
  const Tensor first = 4.4f * random::uniform<float, swings, 2>(random::fold_in(key, 0)) - 2.2f;
  const Tensor noise = 0.02f * random::normal<float, observed_steps, swings, 2>(random::fold_in(key, 1));
  return Swings{first, solve<observed_steps>(pendulum, first) + noise};
});

constexpr auto fit = compile<support::Backend>([](Law& law, optim::Adam<Law>& adam, const Swings& data) {
  const auto misfit = [&](const Law& tried) {
    return mean(square(solve<observed_steps>(tried, data.first) - data.observed));
  };
  const auto [loss, gradient] = value_and_grad(misfit)(law);
  adam.update(law, gradient);
  return loss;
});

using Path = Tensor<float, predicted_steps, 2>;

/// A new swing, which is much longer than any that was observed: by the learned law, and by the true one.
constexpr auto predict = compile<support::Backend>([](const Law& law, const Tensor<float, 2>& first) {
  return std::pair(solve<predicted_steps>(law, first), solve<predicted_steps>(pendulum, first));
});

void draw(const std::filesystem::path& file, const Path& learned, const Path& truth) {
  auto page = svg::page(720, 380);
  svg::label(page, {360, 26}, "middle", "Angle and velocity of a new swing: learned (blue) and true (dashed)", 15);
  const support::Interval time{0, predicted_steps * dt};
  const svg::Panel panel(page, {50, 45}, {645, 300}, time, {-2.2, 2.2}, 6);
  for (const double tick : svg::ticks(time, 8)) panel.mark_x(tick, svg::number(tick));
  for (Index part = 0; part < 2; ++part) {
    const auto curve = [&](const Path& path) {
      std::vector<svg::Point> points(predicted_steps);
      for (Index i = 0; i < predicted_steps; ++i) points[i] = {dt * static_cast<double>(i + 1), path(i, part)};
      return points;
    };
    panel.line(curve(learned), svg::fitted);
    panel.line(curve(truth), svg::dashed);
  }
  svg::save(file, page);
}

struct Options {
  int steps = 3000;
  std::filesystem::path figure = "neural_ode.svg";
  std::string backend = support::backend_name;
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{
        "Fits a network to a pendulum's motion, through a Runge-Kutta solve.",
        {{"steps", "of Adam", train::between(1, 1'000'000)}, {"figure", "the SVG file to write", train::not_empty()}}};
    support::describe_backend(help);
    if (!train::parse_command_line(options, argc, argv, help)) return;

    const Device device = support::first_device();
    const Swings data = observe(to(device, Key{0}));
    Law law = to(device, nn::init<Law>(Key{1}));
    auto adam = to(device, optim::Adam<Law>{.learning_rate = 5e-3f});
    Tensor<float> loss;
    for (int step = 0; step < options.steps; ++step) loss = fit(law, adam, data);

    const auto [learned, truth] = to(host, predict(law, to(device, Tensor<float, 2>{2, 0})));
    draw(options.figure, learned, truth);
    std::printf("loss=%.6f rms_error=%.4f\n", loss.item(), sqrt(mean(square(learned - truth))).item());
  });
}
