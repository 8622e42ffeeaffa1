// expect: a plain number would be frozen
#include <weft/weft.hpp>

using namespace weft;

constexpr auto descend = compile([](Tensor<float, 3>& x, float rate) { x -= rate * x; });

void mistake(Tensor<float, 3>& a) {
  descend(a, 0.1f);  // here
}
