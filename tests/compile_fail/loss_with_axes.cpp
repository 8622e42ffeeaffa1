// expect: a float loss of rank 0
// expect: Tensor<float, 7>
#include <weft/tensor/compile.hpp>
#include <weft/tensor/elementwise.hpp>
#include <weft/tensor/grad.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7>& a) {
  return compile(grad([](const auto& x) { return x * x; }))(a);  // here
}
