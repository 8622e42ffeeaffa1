// Attention and convolution at their main sizes.
#include "layers.hpp"

namespace bench {
namespace {

const Workload layers[] = {
    {"attention", attention<1, 1024, 12, 64>},
    {"attention_gradient", attention_gradient<1, 1024, 12, 64>},
    {"conv", convolution<8, 56, 56, 64>},
    {"conv_gradients", convolution_gradients<8, 56, 56, 64>},
    {"conv_depthwise", convolution<8, 56, 56, 128, 1, 128>},
    {"conv_grouped", convolution<8, 56, 56, 128, 1, 32>},
    {"conv_dilated", convolution<8, 56, 56, 64, 2>},
    {"conv_transposed", transposed_convolution<8, 28, 28, 128>},
};

}  // namespace
}  // namespace bench
