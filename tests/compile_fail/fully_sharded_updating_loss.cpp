// expect: a loss can update only leaves that are Frozen
#include <weft/fully_sharded.hpp>

using namespace weft;

using Model = nn::Linear<4, 3>;
constexpr auto loss_of = [](Model& model) {
  model.bias += 1;
  return sum(model.weight);
};

void mistake(FullySharded<Model, optim::Sgd, Strategy<Cpu, Threads>>& sharded) {
  sharded.backward(loss_of);  // here
}
