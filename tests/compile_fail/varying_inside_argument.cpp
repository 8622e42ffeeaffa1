// expect: a Varying inside a struct, tuple or container cannot be an argument of run
#include <weft/comm/threads/transport.hpp>
#include <weft/strategy/strategy.hpp>

using namespace weft;

struct Both {
  PerReplica<int> count;
  int limit;
};

void mistake(Strategy<Cpu, Threads>& strategy, const Both& both) {
  strategy.run([](const Both& given) { return given.limit; }, both);  // here
}
