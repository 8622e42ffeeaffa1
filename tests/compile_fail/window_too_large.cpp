// expect: are smaller than one window
#include <weft/nn/pooling.hpp>

using namespace weft;

auto mistake(const Tensor<float, 1, 3, 3, 8>& images) {
  return nn::max_pool<5>(images);  // here
}
