// expect: Unless it is wrapped in compile(...)
#include <weft/weft.hpp>

using namespace weft;

using Model = nn::Linear<4, 3>;
constexpr auto decay = [](Model& model) { model.weight *= 0.9f; };

void mistake(Strategy<Cpu, Threads>& strategy, Mirrored<Model>& model) {
  strategy.run(decay, model);  // here
}
