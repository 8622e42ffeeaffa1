// expect: different element types
// expect: Tensor<float, 3>
// expect: Tensor<double, 3>
#include <weft/tensor/elementwise.hpp>

using namespace weft;

auto mistake(const Tensor<float, 3>& a, const Tensor<double, 3>& b) {
  return a * b;  // here
}
