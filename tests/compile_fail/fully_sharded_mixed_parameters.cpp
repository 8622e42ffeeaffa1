// expect: either all float or all double
#include <weft/fully_sharded.hpp>

using namespace weft;

struct Model {
  Tensor<float, 3> narrow;
  Tensor<double, 3> wide;
};

void mistake(Strategy<Cpu, Threads>& strategy) {
  FullySharded sharded(strategy, Model{}, optim::Sgd<Model>{});  // here
}
