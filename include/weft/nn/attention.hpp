// Multi-head attention, and its masks.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/nn/dropout.hpp"
#include "weft/nn/linear.hpp"
#include "weft/tensor/softmax.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

template <class Scores, class Mask>
constexpr auto masked(const Scores& scores, [[maybe_unused]] const Mask& mask) {
  if constexpr (std::is_same_v<Mask, None>) {
    return scores;
  } else {
    static_assert(broadcasts_to(Mask::shape, Scores::shape) && Mask::rank != 3,
                  "weft: a mask is [queries, keys], or broadcasts from four axes to [batch, heads, queries, keys]; "
                  "for [batch, keys] use nn::padding_mask");
    return where(mask, scores, -infinity);
  }
}

/// A product that mixed precision leaves in float.
struct ExactProductRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a, const Var& b) { return build::matmul(a, b); }
};

/// The scores of each query against each key, never in 16 bits. Softmax depends on their differences, which rounding
/// would lose, and they can exceed a half's range even when the output does not.
template <class Q, class K>
constexpr auto scores_of(const Q& queries, const K& keys) {
  constexpr Shape shape = checked_matmul_shape<typename Q::Evaluated, typename K::Evaluated>();
  return make_expression<ExactProductRule, typename Q::value_type, shape>(queries, keys);
}

/// [batch, tokens, width] to [batch, Heads, tokens, width / Heads].
template <Index Heads, class X>
constexpr auto split_heads(const X& x) {
  static_assert(X::rank == 3, "weft: attention takes [batch, tokens, width]");
  return swapaxes<1, 2>(reshape<X::shape[0], X::shape[1], Heads, -1>(x));
}

template <class X>
constexpr auto join_heads(const X& x) {
  return reshape<X::shape[0], X::shape[2], -1>(swapaxes<1, 2>(x));
}

}  // namespace detail

namespace nn {

/// Lets each of `Tokens` see itself and those before it. Masks combine with `&`.
template <Index Tokens>
constexpr auto causal_mask() {
  return iota<std::int32_t, Tokens>() <= iota<std::int32_t, Tokens, 1>();
}

/// Hides the keys for which `real`, of shape [batch, keys], is false.
template <Expression Real>
constexpr auto padding_mask(const Real& real) {
  static_assert(Real::rank == 2, "weft: a padding mask is made from [batch, tokens]");
  return reshape<Real::shape[0], 1, 1, Real::shape[1]>(real);
}

/// Attention with `Heads` heads between projections of shape [batch, tokens, width]. A query sees a key where `mask`
/// is true, and one that sees none gets zeros. `Rate` is the dropout of the weights.
template <Index Heads, double Rate = 0.0, Expression Q, Expression K, Expression V, class Mask = None,
          Mode M = Evaluation>
constexpr auto attention(const Q& queries, const K& keys, const V& values, const Mask& mask = {}, const M& mode = {}) {
  constexpr Index width = Q::shape[Q::rank - 1];
  static_assert(width % Heads == 0, "weft: the number of heads must divide the width");
  static_assert(std::is_same_v<typename Q::value_type, typename V::value_type> &&
                    std::is_same_v<typename K::value_type, typename V::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  using detail::split_heads, detail::widened;
  const auto scaled = split_heads<Heads>(widened(queries) * detail::inverse_root(width / Heads));
  const Tensor scores = detail::scores_of(scaled, swapaxes<2, 3>(split_heads<Heads>(widened(keys))));
  const Tensor weights = softmax(detail::masked(scores, mask));
  const auto mixed = matmul(Dropout<Rate>{}(weights, mode), split_heads<Heads>(widened(values)));
  return eval(detail::narrowed<typename V::value_type>(detail::join_heads(mixed)));
}

/// [batch, tokens, Width] to the same.
template <Index Width, Index Heads, FloatElement T = float, double Rate = 0.0, class Projections = Unsplit>
struct MultiHeadAttention {
  static_assert(Heads % Projections::parts == 0, "weft: the size of the mesh axis must divide the number of heads");

  typename Projections::template Inward<Width, Width, T> query, key, value;
  typename Projections::template Outward<Width, Width, T> output;

  template <class Mask = None, Mode M = Evaluation>
  constexpr auto operator()(const Expression auto& x, const Mask& mask = {}, const M& mode = {}) const {
    return across(x, x, mask, mode);
  }

  /// The tokens of `x` attend to those of `context`, of which there may be another number.
  template <class Mask = None, Mode M = Evaluation>
  constexpr auto across(const Expression auto& x, const Expression auto& context, const Mask& mask = {},
                        const M& mode = {}) const {
    return output(attention<Heads / Projections::parts, Rate>(query(x), key(context), value(context), mask, mode));
  }
};

}  // namespace nn
}  // namespace weft
