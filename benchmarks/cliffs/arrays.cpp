// The sweep of maps, permutations and reductions. Each case has about 250,000 elements.
#include <cstdint>

#include "sweep.hpp"

namespace bench {
namespace {

template <Index Width, class T = float>
auto rows_of() {
  return typed_input<T, (1 << 18) / Width, Width>();
}

template <Index Width, class T = float>
Case plus_row() {
  return case_of(
      "x + row", 0, [](const auto& x, const auto& row) { return x + row; }, rows_of<Width, T>(),
      typed_input<T, Width>());
}

template <Index Width>
Case plus_column() {
  return case_of(
      "x + column", 0, [](const auto& x, const auto& column) { return x + column; }, rows_of<Width>(),
      typed_input<float, (1 << 18) / Width, 1>());
}

template <Index Width, class T = float>
Case transposed() {
  return case_of("transpose", 0, [](const auto& x) { return transpose(x); }, rows_of<Width, T>());
}

template <Index Channels>
Case channels_first() {
  return case_of(
      "to channels first", 0, [](const auto& x) { return transpose<0, 3, 1, 2>(x); },
      typed_input<float, 256 / Channels, 32, 32, Channels>());
}

template <Index Width>
Case split_heads() {
  return case_of(
      "swap middle axes", 0, [](const auto& x) { return transpose<0, 2, 1, 3>(x); },
      typed_input<float, 128 / Width, 128, 16, Width>());
}

template <Index Width, class T = float>
Case row_sums() {
  return case_of("sum along rows", 0, [](const auto& x) { return sum<1>(x); }, rows_of<Width, T>());
}

template <Index Width, class T = float>
Case column_sums() {
  return case_of("sum down columns", 0, [](const auto& x) { return sum<0>(x); }, rows_of<Width, T>());
}

template <int Axis>
Case sums_with_transpose() {
  return case_of(
      Axis == 0 ? "sum x x' down columns" : "sum x x' along rows", 0,
      [](const auto& a, const auto& b) { return sum<Axis>(a * transpose(b)); }, rows_of<512>(), rows_of<512>());
}

template <Index Width, class T = float, int Axis = 1>
Case softmaxes() {
  return case_of(
      Axis == 0 ? "softmax down columns" : "softmax", 0, [](const auto& x) { return softmax<Axis>(x); },
      rows_of<Width, T>());
}

template <Index Classes>
Case loss_gradient() {
  constexpr auto loss = [](const auto& logits, const auto& labels) { return sum(nn::cross_entropy(logits, labels)); };
  return case_of("gradient of cross_entropy", 0, grad(loss), rows_of<Classes>(),
                 indices<(1 << 18) / Classes>(1, Classes));
}

const Sweep sweeps[] = {
    {"maps",
     {plus_row<2>, plus_row<3>, plus_row<9>, plus_row<17>, plus_row<64>, plus_row<1023>, plus_column<3>,
      plus_column<17>, plus_column<64>, plus_row<64, double>, plus_row<64, half>, plus_row<64, bfloat16>,
      plus_row<64, std::uint8_t>}},
    {"permutations",
     {transposed<2>, transposed<3>, transposed<9>, transposed<512>, transposed<513>, transposed<29127>,
      transposed<87381>, transposed<512, double>, transposed<512, half>, transposed<512, std::uint8_t>,
      channels_first<3>, channels_first<64>, split_heads<2>, split_heads<3>, split_heads<64>}},
    {"sums",
     {row_sums<3>, row_sums<9>, row_sums<17>, row_sums<64>, row_sums<1023>, row_sums<50257>, row_sums<512, double>,
      row_sums<512, half>, column_sums<3>, column_sums<17>, column_sums<1024>, column_sums<87381>,
      sums_with_transpose<0>, sums_with_transpose<1>}},
    {"softmax",
     {softmaxes<2>, softmaxes<3>, softmaxes<10>, softmaxes<64>, softmaxes<1023>, softmaxes<32768>, softmaxes<50257>,
      softmaxes<512, double>, softmaxes<512, bfloat16>, softmaxes<512, float, 0>, loss_gradient<10>,
      loss_gradient<1000>, loss_gradient<50257>}},
};

}  // namespace
}  // namespace bench
