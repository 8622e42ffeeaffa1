// compiler: no match for 'operator[]'
// compiler: does not provide a subscript operator
// expect: Tensor<float, 7, 3>
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a) {
  return a[0];  // here
}
