// The sweep of matrix products.
#include <cstdint>
#include <tuple>

#include "sweep.hpp"

namespace bench {
namespace {

template <Index Rows, Index Depth, Index Columns, class Left = float, class Right = Left, class Result = Left>
Case plain() {
  return case_of(
      "a b", Rows * Depth * Columns, [](const auto& a, const auto& b) { return matmul<Result>(a, b); },
      typed_input<Left, Rows, Depth>(), typed_input<Right, Depth, Columns>());
}

template <Index Rows, Index Depth, Index Columns, class Right = float>
Case right_transposed() {
  return case_of(
      "a b'", Rows * Depth * Columns, [](const auto& a, const auto& b) { return matmul<float>(a, transpose(b)); },
      typed_input<float, Rows, Depth>(), typed_input<Right, Columns, Depth>());
}

template <Index Rows, Index Depth, Index Columns>
Case left_transposed() {
  return case_of(
      "a' b", Rows * Depth * Columns, [](const auto& a, const auto& b) { return matmul(transpose(a), b); },
      typed_input<float, Depth, Rows>(), typed_input<float, Depth, Columns>());
}

template <Index Batch, Index Side>
Case batched() {
  const auto x = typed_input<float, Batch, Side, Side>();
  return case_of("a b", Batch * Side * Side * Side, [](const auto& a, const auto& b) { return matmul(a, b); }, x, x);
}

/// The gradient of a weight, fused with Adam's arithmetic.
template <Index Rows, Index Depth, Index Columns>
Case updating() {
  constexpr auto f = [](const auto& a, const auto& b, const auto& state) {
    const Tensor slope = matmul(transpose(a), b);
    const Tensor first = 0.9f * state + 0.1f * slope;
    const Tensor second = 0.99f * state + 0.01f * square(slope);
    return std::tuple(first, second, eval(state - first / (sqrt(second) + 1e-8f)));
  };
  return case_of("Adam of a' b", Rows * Depth * Columns, f, typed_input<float, Depth, Rows>(),
                 typed_input<float, Depth, Columns>(), typed_input<float, Rows, Columns>());
}

const Sweep sweeps[] = {
    {"products: sizes",
     {plain<31, 31, 31>, plain<64, 64, 64>, plain<65, 65, 65>, plain<257, 257, 257>, plain<1024, 1024, 1024>,
      plain<1025, 1025, 1025>, right_transposed<1024, 1024, 1024>, left_transposed<1024, 1024, 1024>,
      updating<768, 256, 3072>}},
    {"products: few rows",
     {plain<1, 1024, 1024>, plain<4, 1024, 1024>, plain<5, 1024, 1024>, plain<13, 1024, 1024>,
      right_transposed<1, 1024, 1024>, right_transposed<4, 1024, 1024>, right_transposed<5, 1024, 1024>,
      left_transposed<3, 1024, 1024>, right_transposed<1, 1024, 2048, bfloat16>,
      plain<1, 2048, 2048, float, std::int8_t>}},
    {"products: few columns",
     {plain<1024, 1024, 1>, plain<1024, 1024, 3>, plain<1024, 1024, 5>, plain<1024, 1024, 17>,
      left_transposed<1024, 1024, 1>, left_transposed<1024, 1024, 5>, plain<65536, 3, 3>, plain<65536, 12, 1>}},
    {"products: depth",
     {plain<512, 1, 512>, plain<512, 3, 512>, plain<512, 17, 512>, plain<1, 262144, 1>, plain<3, 65536, 3>,
      plain<33, 16384, 33>, left_transposed<3, 65536, 3>, left_transposed<8, 65536, 8>, right_transposed<8, 65536, 8>}},
    {"products: batches",
     {batched<16384, 2>, batched<8192, 3>, batched<2048, 8>, batched<2048, 9>, batched<512, 17>, batched<128, 33>}},
    {"products: types",
     {plain<512, 512, 512>, plain<512, 512, 512, double>, plain<512, 512, 512, half>, plain<512, 512, 512, bfloat16>,
      plain<512, 512, 512, float, bfloat16>, plain<512, 512, 512, std::int32_t>,
      plain<512, 512, 512, std::int8_t, std::int8_t, std::int32_t>}},
};

}  // namespace
}  // namespace bench
