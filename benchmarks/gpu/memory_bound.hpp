// Kernels that are bound by memory, and the copy that they are measured against.
#pragma once

#include <array>
#include <memory>

#include "../kernels.hpp"

namespace bench {

/// The runtime's own copy, on a stream that Weft does not wait for.
template <Index Rows, Index Width>
Trial device_copy() {
  using Array = Tensor<float, Rows, Width>;
  const auto from = std::make_shared<const Array>(input<Rows, Width>(1));
  const auto target = std::make_shared<Array>(input<Rows, Width>(2));
  const auto copy = [from, target, source = gpu_data(*from), destination = gpu_data(*target)] {
    weft::detail::cuda::check(
        cudaMemcpyAsync(destination, source, sizeof(float) * Rows * Width, cudaMemcpyDefault, cudaStreamPerThread),
        "copying an array");
  };
  const auto wait = [] { weft::detail::cuda::check(cudaStreamSynchronize(cudaStreamPerThread), "copying an array"); };
  wait_for_device();
  copy();
  wait();
  Array result = to(host, *target);
  return {copy, digest(span_of(result)), 0, wait};
}

template <Index Rows, Index Width>
Trial column_sum() {
  return function_trial([](const auto& x) { return sum<0>(x); }, input<Rows, Width>(1));
}

/// Adds each of `Rows` rows to a random row of a table of zeros that has as many, as an embedding's gradient does.
template <Index Rows, Index Width>
Trial scatter() {
  constexpr auto f = [](const auto& rows, const auto& at) {
    return scatter_add(zeros<float, Rows, Width>(), at, rows);
  };
  return function_trial(f, input<Rows, Width>(1), indices<Rows>(2, Rows));
}

template <Index Rows, Index Width>
std::array<Workload, 7> memory_bound_workloads() {
  return {{
      {"copy", device_copy<Rows, Width>},
      {"bias_gelu", bias_gelu<Rows, Width>},
      {"softmax", row_softmax<Rows, Width>},
      {"layer_norm", row_layer_norm<Rows, Width>},
      {"column_sum", column_sum<Rows, Width>},
      {"transpose", transposed_copy<Rows, Width>},
      {"scatter", scatter<Rows, Width>},
  }};
}

}  // namespace bench
