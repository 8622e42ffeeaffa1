// expect: an expression cannot be assigned to
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const nn::Linear<4, 4>& layer, const Tensor<float, 4>& x) {
  auto hidden = layer(x);
  hidden = relu(hidden);  // here
  return hidden;
}
