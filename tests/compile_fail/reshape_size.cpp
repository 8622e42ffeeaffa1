// expect: cannot change the number of elements
// expect: Extents<7, 3>
#include <weft/tensor/views.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a) {
  return reshape<4, 5>(a);  // here
}
