// expect: no such axis
// expect: <2, weft::Extents<7, 3>
#include <weft/tensor/reductions.hpp>

using namespace weft;

auto mistake(const Tensor<float, 7, 3>& a) {
  return sum<2>(a);  // here
}
