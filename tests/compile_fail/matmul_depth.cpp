// expect: as many columns on its left as rows on its right
// expect: Tensor<float, 7, 3>
// expect: Tensor<float, 5, 2>
#include <weft/tensor/matmul.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a, const Tensor<float, 5, 2>& b) {
  return matmul(a, b);  // here
}
