// expect: updates an argument that is read-only here
// expect: strategy.replicate
#include <weft/weft.hpp>

using namespace weft;

using Model = nn::Linear<4, 3>;
constexpr auto decay = compile([](Model& model) { model.weight *= 0.9f; });

void mistake(Strategy<Cpu, Threads>& strategy, Model& model) {
  strategy.run(decay, model);  // here
}
