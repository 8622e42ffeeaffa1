// expect: a mask is [queries, keys], or broadcasts from four axes
#include <weft/nn/attention.hpp>

using namespace weft;

// With as many examples as heads, this mask would otherwise broadcast along the wrong axis.
auto mistake(const Tensor<float, 2, 5, 8>& x, const Tensor<bool, 2, 5, 5>& mask) {
  return nn::attention<2>(x, x, x, mask);  // here
}
