// The kernel workloads at other sizes: rows x width, or rows x inner x columns.
#include "../kernels.hpp"

namespace bench {
namespace {

const Workload kernels[] = {
    {"bias_gelu/4096x256", bias_gelu<4096, 256>},
    {"bias_gelu/500x777", bias_gelu<500, 777>},
    {"softmax/4096x256", row_softmax<4096, 256>},
    {"softmax/500x777", row_softmax<500, 777>},
    {"layer_norm/4096x256", row_layer_norm<4096, 256>},
    {"layer_norm/500x777", row_layer_norm<500, 777>},
    {"matmul_64/128x128x128", product<128, 128, 128>},
    {"matmul_64/50x77x61", product<50, 77, 61>},
    {"matmul_1024/512x768x3072", product<512, 768, 3072>},
    {"matmul_1024/1000x777x1111", product<1000, 777, 1111>},
    {"matmul_logits/201x777x30011", transposed_product<201, 777, 30011>},
    {"matmul_bfloat16/1000x777x1111", bfloat16_product<1000, 777, 1111>},
    {"row/1x777x30011", product<1, 777, 30011>},
    {"row_transposed/1x777x30011", transposed_product<1, 777, 30011>},
    {"transpose/2001x1777", transposed_copy<2001, 1777>},
};

}  // namespace
}  // namespace bench
