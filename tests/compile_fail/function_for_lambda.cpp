// expect: take a lambda; wrap the function in one
#include <weft/weft.hpp>

using namespace weft;

constexpr auto loss_of(const Tensor<float, 3>& x) { return sum(x * x); }

auto mistake(const Tensor<float, 3>& a) {
  return compile(grad(loss_of))(a);  // here
}
