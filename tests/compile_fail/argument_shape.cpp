// expect: takes only a value of its own shape
// expect: Extents<5, 3>
// expect: Extents<7, 3>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto total = compile([](const Tensor<float, 7, 3>& x) { return sum(x); });

auto mistake(const Tensor<float, 5, 3>& a) {
  return total(a);  // here
}
