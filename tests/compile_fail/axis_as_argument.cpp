// expect: axes are template arguments
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a) {
  return sum(a, 1);  // here
}
