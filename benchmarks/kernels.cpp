// The kernel workloads at their main sizes.
#include "kernels.hpp"

namespace bench {
namespace {

const Workload kernels[] = {
    {"bias_gelu", bias_gelu<512, 768>},
    {"softmax", row_softmax<512, 768>},
    {"layer_norm", row_layer_norm<512, 768>},
    {"matmul_64", product<64, 64, 64>},
    {"matmul_1024", product<1024, 1024, 1024>},
    {"matmul_logits", transposed_product<256, 768, 50257>},
    {"matmul_bfloat16", bfloat16_product<1024, 1024, 1024>},
    {"row", product<1, 768, 50257>},
    {"row_transposed", transposed_product<1, 768, 50257>},
    {"transpose", transposed_copy<2048, 2048>},
};

}  // namespace
}  // namespace bench
