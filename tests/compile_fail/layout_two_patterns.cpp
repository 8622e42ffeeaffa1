// expect: two patterns
// expect: hidden.weight
// expect: hid*t
#include <weft/sharding.hpp>

using namespace weft;

struct Model {
  nn::Linear<4, 6> hidden;
};
constexpr LayoutMap layouts{{"weight", {"model"}}, {"hid*t", {}}};

auto mistake(Strategy<Cpu, Threads, Mesh<Axis<"data">, Axis<"model", 4>>>& strategy) {
  return shard<layouts>(strategy, Model{});  // here
}
