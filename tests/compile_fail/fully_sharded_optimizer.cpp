// expect: the optimizer must update each weight by itself
#include <weft/fully_sharded.hpp>

using namespace weft;

template <class Model>
struct Normalized {
  constexpr void update(Model& model, const Model& gradients) {
    optim::for_each_parameter([](auto& weight, const auto& g) { weight -= g / max(abs(g)); }, model, gradients);
  }
};

using Model = nn::Linear<4, 3>;

void mistake(Strategy<Cpu, Threads>& strategy) {
  FullySharded sharded(strategy, Model{}, Normalized<Model>{});  // here
}
