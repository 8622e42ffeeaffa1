// compiler: is not usable in a constant expression
// compiler: read of non-constexpr variable
// expect: learning_rate
#include <weft/weft.hpp>

using namespace weft;

float learning_rate = 0.1f;  // here

constexpr auto descend = compile([](Tensor<float, 3>& x) {
  x -= learning_rate * x;  // here
});

void mistake(Tensor<float, 3>& a) { descend(a); }
