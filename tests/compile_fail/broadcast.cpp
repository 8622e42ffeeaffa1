// expect: do not broadcast
// expect: Tensor<float, 7, 3>
// expect: Tensor<float, 5>
#include <weft/tensor/elementwise.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a, const Tensor<float, 5>& b) {
  return (a * 2) + b;  // here
}
