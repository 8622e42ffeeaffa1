// expect: cannot take these arguments
#include <weft/weft.hpp>

using namespace weft;

using Model = nn::Linear<4, 3>;
constexpr auto loss_of = [](const Model& model, const Tensor<float, 4>& x) { return sum(model(x)); };
constexpr auto step = compile([](Model& model) {
  auto [loss, grads] = value_and_grad(loss_of)(model);  // here
  model.weight -= grads.weight;
  return loss;
});

auto mistake(Model& model) { return step(model); }
