// expect: the sums of this matmul cannot hold its operands
#include <weft/tensor/matmul.hpp>

using namespace weft;

auto mistake(const Tensor<double, 2, 2>& a) {
  return matmul<half>(a, a);  // here
}
