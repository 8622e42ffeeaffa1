// expect: the slice is empty or outside its axis
// expect: Tensor<float, 7, 3>
#include <weft/tensor/views.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a) {
  return slice<1, 2, 5>(a);  // here
}
