// compiler: call to non-'constexpr' function
// compiler: non-constexpr function
// expect: Mlp
#include <weft/weft.hpp>

using namespace weft;

struct Mlp {
  nn::Linear<4, 3> head;
  auto operator()(const auto& x) const { return head(x); }  // here
};

constexpr auto loss_of = [](const Mlp& model, const Tensor<float, 2, 4>& x) {
  return global_mean(model(x));  // here
};
constexpr auto train_step = compile([](Mlp& model, const Tensor<float, 2, 4>& x) {
  auto [loss, grads] = value_and_grad(loss_of)(model, x);
  optim::Sgd<Mlp>{}.update(model, grads);
  return loss;
});

void mistake(Strategy<Cpu, Threads>& strategy, Mirrored<Mlp>& model, const PerReplica<Tensor<float, 2, 4>>& x) {
  strategy.run(train_step, model, x);
}
