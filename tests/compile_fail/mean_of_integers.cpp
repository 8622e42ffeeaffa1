// expect: Mean needs floats
#include <weft/collectives/block_collectives.hpp>

using namespace weft;

auto mistake(const Tensor<int, 4>& counts) {
  return reduce_scatter<Mean, Axis<"model", 2>>(counts);  // here
}
