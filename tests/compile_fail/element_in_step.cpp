// expect: cannot read or branch on a tensor
#include <weft/weft.hpp>

using namespace weft;

constexpr auto step = compile([](Tensor<float, 3>& x) {
  x(0) = 1;  // here
});

void mistake(Tensor<float, 3>& a) { step(a); }
