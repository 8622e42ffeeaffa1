// expect: a float cannot meet an integer tensor
// expect: Tensor<int, 3>
#include <weft/tensor/elementwise.hpp>

using namespace weft;

auto mistake(const Tensor<std::int32_t, 3>& a) {
  return a * 0.5;  // here
}
