// Attention and convolution at odd sizes.
#include "../layers.hpp"

namespace bench {
namespace {

const Workload layers[] = {
    {"attention/2x777x7x56", attention<2, 777, 7, 56>},
    {"attention_gradient/2x777x7x56", attention_gradient<2, 777, 7, 56>},
    {"attention_gradient/1x16384x12x64", attention_gradient<1, 16384, 12, 64>},
    {"conv/5x45x51x72x1x1", convolution<5, 45, 51, 72>},
    {"conv_gradients/5x45x51x72x1x1", convolution_gradients<5, 45, 51, 72>},
    {"conv_depthwise/5x45x51x120x1x120", convolution<5, 45, 51, 120, 1, 120>},
    {"conv_grouped/5x45x51x120x1x15", convolution<5, 45, 51, 120, 1, 15>},
    {"conv_dilated/5x45x51x72x3x1", convolution<5, 45, 51, 72, 3>},
    {"conv_transposed/5x23x27x120", transposed_convolution<5, 23, 27, 120>},
};

}  // namespace
}  // namespace bench
