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

/// The right operand is stored by columns, as an embedding is for a tied output layer.
template <Index Rows, Index Inner, Index Columns>
Trial transposed_product() {
  constexpr auto f = [](const auto& a, const auto& b) { return matmul(a, transpose(b)); };
  return function_trial(f, input<Rows, Inner>(1), input<Columns, Inner>(2));
}

template <Index Rows, Index Inner, Index Columns>
Trial bfloat16_product() {
  const auto narrowed = [](const auto& x) { return eval(Backend{}, cast<bfloat16>(x)); };
  constexpr auto f = [](const auto& a, const auto& b) { return matmul(a, b); };
  return function_trial(f, narrowed(input<Rows, Inner>(1)), narrowed(input<Inner, Columns>(2)));
}

template <Index Rows, Index Columns>
Trial transposed_copy() {
  return function_trial([](const auto& x) { return transpose(x); }, input<Rows, Columns>(1));
}

}  // namespace bench
