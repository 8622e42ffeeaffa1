// expect: cannot read or branch on a tensor
#include <weft/weft.hpp>

using namespace weft;

struct Mlp {
  nn::Linear<4, 3> head;
  constexpr auto operator()(const auto& x) const {
    return head(x) / max(x).item();  // here
  }
};

constexpr auto loss_of = [](const Mlp& model, const Tensor<float, 2, 4>& x) { return global_mean(model(x)); };
constexpr auto train_step = compile([](Mlp& model, const Tensor<float, 2, 4>& x) {
  auto [loss, grads] = value_and_grad(loss_of)(model, x);
  optim::Sgd<Mlp>{}.update(model, grads);
  return loss;
});

void mistake(Strategy<Cpu, Threads>& strategy, Mirrored<Mlp>& model, const PerReplica<Tensor<float, 2, 4>>& x) {
  strategy.run(train_step, model, x);
}
