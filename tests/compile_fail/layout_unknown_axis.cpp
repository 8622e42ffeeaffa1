// expect: an axis that the mesh does not have
// expect: hidden.weight
#include <weft/sharding.hpp>

using namespace weft;

struct Model {
  nn::Linear<4, 6> hidden;
};
constexpr LayoutMap layouts{{"weight", {"modle"}}};

auto mistake(Strategy<Cpu, Threads, Mesh<Axis<"data">, Axis<"model", 4>>>& strategy) {
  return shard<layouts>(strategy, Model{});  // here
}
