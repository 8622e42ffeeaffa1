// A table of vectors, one for each token.
#pragma once

#include "weft/tensor/indexing.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/random.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

template <class T, Index... Dims>
constexpr void initialize_table(Tensor<T, Dims...>& table, const Key& key) {
  table = random::normal<T, Dims...>(key) * 0.02;
}

}  // namespace detail

namespace nn {

/// Integer tokens [...] to [..., Width]. A token outside [0, Count) throws.
template <Index Count, Index Width, FloatElement T = float>
struct Embedding {
  static constexpr bool is_embedding = true;

  Tensor<T, Count, Width> weight;

  constexpr auto operator()(const Expression auto& tokens) const { return take(weight, tokens); }

  /// [..., Width] to [..., Count]: an output layer whose weight is tied to this one.
  constexpr auto attend(const Expression auto& x) const { return matmul(x, transpose(weight)); }

  /// Normal, with a standard deviation of 0.02.
  constexpr void initialize(const Key& key) { detail::initialize_table(weight, key); }
};

}  // namespace nn
}  // namespace weft
