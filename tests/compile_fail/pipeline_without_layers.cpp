// expect: must pass its layers to nn::through
#include <weft/sharding.hpp>

using namespace weft;

using Stages = Axis<"stage", 2>;
constexpr auto step = compile(
    [](const Tensor<float, 4, 4>& x) { return pipelined<Stages>([](const auto& part) { return sum(part); }, x); });

auto mistake(Strategy<Cpu, Threads, Mesh<Stages>>& strategy, const Tensor<float, 4, 4>& x) {
  return strategy.run(step, x);  // here
}
