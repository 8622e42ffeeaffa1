// expect: needs trees of fixed structure
// expect: std::vector<weft::nn::Linear<4, 4>
#include <weft/weft.hpp>

using namespace weft;

struct Mlp {
  std::vector<nn::Linear<4, 4>> layers;
  constexpr auto operator()(Tensor<float, 2, 4> x) const {
    for (const auto& layer : layers) x = layer(x);
    return x;
  }
};

constexpr auto loss_of = [](const Mlp& model, const Tensor<float, 2, 4>& x) { return global_mean(model(x)); };
constexpr auto train_step = compile([](Mlp& model, const Tensor<float, 2, 4>& x) {
  auto [loss, grads] = value_and_grad(loss_of)(model, x);  // here
  optim::Sgd<Mlp>{}.update(model, grads);
  return loss;
});

void mistake(Strategy<Cpu, Threads>& strategy, Mirrored<Mlp>& model, const PerReplica<Tensor<float, 2, 4>>& x) {
  strategy.run(train_step, model, x);  // here
}
