// expect: the branches of cond must return the same shapes and types
// expect: Tensor<float, 3>
// expect: Tensor<float>
#include <weft/weft.hpp>

using namespace weft;

auto mistake(const Tensor<bool>& flag, const Tensor<float, 3>& x) {
  return cond(flag, [&] { return x + 1; }, [&] { return sum(x); });  // here
}
