// expect: axes of different sizes
// expect: Extents<7, 3>
// expect: Extents<5, 2>
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a, const Tensor<float, 5, 2>& b) {
  return einsum<"ij,jk">(a, b);  // here
}
