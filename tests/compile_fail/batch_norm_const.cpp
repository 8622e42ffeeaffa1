// expect: take the model by non-const reference
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const nn::BatchNorm<3>& norm, const Tensor<float, 2, 3>& x) {
  return norm(x, nn::Training{Key{0}});  // here
}
