// The kernel workloads at their main sizes.
#include "kernels.hpp"

#include <memory>

namespace bench {
namespace {

const Workload kernels[] = {
    {"bias_gelu", bias_gelu<512, 768>},         {"softmax", row_softmax<512, 768>},
    {"layer_norm", row_layer_norm<512, 768>},   {"matmul_64", product<64, 64, 64>},
    {"matmul_1024", product<1024, 1024, 1024>},
};

#ifdef WEFT_BENCHMARK_CUDA
constexpr Index large_rows = 16384;
constexpr Index large_width = 4096;

/// The runtime's own copy, whose bandwidth is the ceiling for the other large workloads.
Trial device_copy() {
  const auto copy = [](const auto& from, auto& target) {
    gpu().memory().copy(gpu_data(target), gpu_data(from), sizeof(float) * large_rows * large_width);
  };
  const auto from = std::make_shared<const Tensor<float, large_rows, large_width>>(input<large_rows, large_width>(1));
  const auto target = std::make_shared<Tensor<float, large_rows, large_width>>(input<large_rows, large_width>(2));
  copy(*from, *target);
  Tensor result = to(host, *target);
  return {[=] { copy(*from, *target); }, digest(span_of(result))};
}

const Workload large_kernels[] = {
    {"bias_gelu_large", bias_gelu<large_rows, large_width>},
    {"softmax_large", row_softmax<large_rows, large_width>},
    {"layer_norm_large", row_layer_norm<large_rows, large_width>},
    {"copy_large", device_copy},
};
#endif

}  // namespace
}  // namespace bench
