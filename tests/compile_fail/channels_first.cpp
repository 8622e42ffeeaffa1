// expect: the last axis of the images must be the layer's channels
#include <weft/nn/convolution.hpp>

using namespace weft;

auto mistake(const nn::Conv2d<3, 8, 3>& layer, const Tensor<float, 1, 3, 32, 32>& images) {
  return layer(images);  // here
}
