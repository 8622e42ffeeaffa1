// expect: would count one value once per replica
#include <weft/comm/threads/transport.hpp>
#include <weft/strategy/strategy.hpp>

using namespace weft;

using Total = SyncOnRead<Tensor<float>, Sum>;

void mistake(Strategy<Cpu, Threads>& strategy, PerReplica<Total>& total, const Mirrored<Tensor<float>>& loss) {
  strategy.run(compile([](Total& own, const Tensor<float>& x) { own.add(x); }), total, loss);  // here
}
