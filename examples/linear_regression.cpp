// Fits a plane to noisy points by gradient descent. The compiler works out the gradient, and fuses it with the update.
#include <iostream>
#include <weft/weft.hpp>

using namespace weft;

struct Plane {
  Tensor<float, 3> slopes;
  Tensor<float> offset;
  constexpr auto operator()(const auto& x) const { return matmul(x, slopes) + offset; }
};

struct Points {
  Tensor<float, 256, 3> x;
  Tensor<float, 256> y;
};

constexpr auto loss_of = [](const Plane& plane, const Points& points) {
  return mean(square(plane(points.x) - points.y));
};

// The gradient is a Plane too. What the step assigns to `plane` reaches the caller.
constexpr auto descend = compile([](Plane& plane, const Points& points) {
  const auto [loss, gradient] = value_and_grad(loss_of)(plane, points);
  plane.slopes -= 0.1f * gradient.slopes;
  plane.offset -= 0.1f * gradient.offset;
  return loss;
});

int main() {
  const Plane truth{{2, -3, 1}, 5};
  const auto [x_key, noise_key] = random::split(Key{0});
  const Tensor x = random::normal<float, 256, 3>(x_key);
  const Points points{x, truth(x) + 0.1f * random::normal<float, 256>(noise_key)};

  Plane plane;
  float loss = 0;
  for (int step = 0; step < 100; ++step) loss = descend(plane, points).item();

  std::cout << explain(descend) << "slopes " << plane.slopes << ", offset " << plane.offset << '\n';
  std::cout << "loss=" << loss << " max_slope_error=" << max(abs(plane.slopes - truth.slopes)).item() << '\n';
}
