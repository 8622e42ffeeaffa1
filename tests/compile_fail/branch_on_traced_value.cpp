// expect: cannot read or branch on a tensor
#include <weft/tensor/compile.hpp>

using namespace weft;

auto mistake(const Tensor<bool>& flag, const Tensor<float>& a, const Tensor<float>& b) {
  return compile([](const auto& take_x, const auto& x, const auto& y) { return take_x ? x : y; })(flag, a, b);  // here
}
