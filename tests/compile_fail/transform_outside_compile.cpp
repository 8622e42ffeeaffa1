// expect: a transform works only under compile
// generates code
#include <weft/weft.hpp>

using namespace weft;

constexpr auto loss = [](const Tensor<float, 3>& x) { return sum(x * x); };

auto mistake(const Tensor<float, 3>& x) {
  return grad(loss)(x);  // here
}
