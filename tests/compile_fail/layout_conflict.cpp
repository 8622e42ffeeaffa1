// expect: pin one with with_layout
#include <weft/sharding.hpp>

using namespace weft;

constexpr auto step =
    compile([](const Tensor<float, 4, 4>& x) { return with_layout<"model">(x) + with_layout<"", "model">(x); });

auto mistake(Strategy<Cpu, Threads, Mesh<Axis<"model", 2>>>& strategy, const Tensor<float, 4, 4>& x) {
  return strategy.run(step, x);  // here
}
