// expect: replicas would drift apart
// expect: head.1.bias
#include <weft/comm/threads/transport.hpp>
#include <weft/strategy/strategy.hpp>

using namespace weft;

struct Layer {
  Tensor<float> weight;
  Tensor<float> bias;
};

struct Model {
  std::array<Layer, 2> head;
};

void mistake(Strategy<Cpu, Threads>& strategy, Mirrored<Model>& model, const PerReplica<Tensor<float>>& gradient) {
  strategy.run(compile([](Model& m, const Tensor<float>& g) { m.head[1].bias = g; }), model, gradient);  // here
}
