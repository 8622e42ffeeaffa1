// expect: the number of stages must divide the number of layers
// expect: layers.0.weight
#include <array>
#include <weft/sharding.hpp>

using namespace weft;

struct Model {
  std::array<nn::Linear<4, 4>, 3> layers;
};
constexpr LayoutMap layouts = pipeline_stages("layers", "stage");

auto mistake(Strategy<Cpu, Threads, Mesh<Axis<"stage", 2>>>& strategy) {
  return shard<layouts>(strategy, Model{});  // here
}
