// expect: every stage needs the same micro-batches
#include <array>
#include <weft/sharding.hpp>

using namespace weft;

struct Layer {
  Tensor<float> gain;
  constexpr auto operator()(const auto& x, None /*mask*/, const auto& /*mode*/) const { return x * gain; }
};
using Layers = std::array<Layer, 2>;
using Stages = Axis<"stage", 2>;

constexpr auto step = compile([](const Layers& layers, const Tensor<float, 4>& x) {
  return pipelined<Stages>([&](const auto& part) { return nn::through(layers, part); }, x);
});

auto mistake(Strategy<Cpu, Threads, Mesh<Stages>>& strategy, const PerReplica<Tensor<float, 4>>& x) {
  return strategy.run(step, Layers{}, x);  // here
}
