// expect: takes only a value of its own shape
// expect: Extents<7, 3>
// expect: Extents<3, 7>
#include <weft/tensor/elementwise.hpp>

using namespace weft;

void mistake(Tensor<float, 7, 3>& a, const Tensor<float, 3, 7>& b) {
  a = b + 1;  // here
}
