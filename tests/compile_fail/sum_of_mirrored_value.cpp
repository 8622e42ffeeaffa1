// expect: would count one value once per replica
#include <weft/comm/threads/transport.hpp>
#include <weft/strategy/strategy.hpp>

using namespace weft;

void mistake(Strategy<Cpu, Threads>& strategy, const Mirrored<Tensor<float>>& loss) {
  strategy.run(compile([](const Tensor<float>& x) { return all_reduce<Sum>(x); }), loss);  // here
}
