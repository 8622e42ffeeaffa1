// expect: what a lambda captures would be frozen
#include <weft/tensor/compile.hpp>

using namespace weft;

auto mistake(float rate) {
  return compile([rate] { return Tensor<float>(rate); });  // here
}
