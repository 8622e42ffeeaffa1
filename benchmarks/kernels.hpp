// Workloads that are one kernel each.
#pragma once

#include "inputs.hpp"

namespace bench {

template <Index Rows, Index Width>
Trial bias_gelu() {
  constexpr auto f = [](const auto& x, const auto& bias, const auto& r) { return gelu_tanh(x + bias) + r; };
  return function_trial(f, input<Rows, Width>(1), input<Width>(2), input<Rows, Width>(3));
}

template <Index Rows, Index Width>
Trial row_softmax() {
  return function_trial([](const auto& x) { return softmax<-1>(x); }, input<Rows, Width>(1));
}

template <Index Rows, Index Width>
Trial row_layer_norm() {
  const nn::LayerNorm<Width> norm{input<Width>(2), input<Width>(3)};
  return function_trial([](const auto& layer, const auto& x) { return layer(x); }, norm, input<Rows, Width>(1));
}

template <Index Rows, Index Inner, Index Columns>
Trial product() {
  constexpr auto f = [](const auto& a, const auto& b) { return matmul(a, b); };
  return function_trial(f, input<Rows, Inner>(1), input<Inner, Columns>(2));
}

}  // namespace bench
