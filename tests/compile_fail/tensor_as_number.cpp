// compiler: cannot convert
// compiler: no viable conversion from
// expect: Tensor<float>
#include <weft/weft.hpp>

using namespace weft;

float mistake(const Tensor<float>& loss) {
  return loss;  // here
}
