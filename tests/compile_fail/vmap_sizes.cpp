// expect: a first axis of the same size
// expect: Tensor<float, 7>
// expect: Tensor<float, 5>
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7>& a, const Tensor<float, 5>& b) {
  return compile(vmap([](const auto& x, const auto& y) { return x + y; }))(a, b);  // here
}
