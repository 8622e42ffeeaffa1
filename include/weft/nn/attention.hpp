// Attention between projections.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "weft/backend/cpu/attention/kernels.hpp"
#include "weft/core/root.hpp"
#include "weft/nn/masks.hpp"
#include "weft/nn/mode.hpp"
#include "weft/ops/attention/mask_terms.hpp"
#include "weft/ops/collective.hpp"

namespace weft {
namespace detail {

/// Its last three operands are a mask, a bias and the key of dropout, of which it reads those that it `Has`.
template <Index Heads, double Rate, bool HasMask, bool HasBias>
struct AttentionRule {
  static constexpr Var lower(Graph& graph, const Var& q, const Var& k, const Var& v, const Var& mask, const Var& bias,
                             const Var& key) {
    const Index batch = std::max({q.shape()[0], k.shape()[0], v.shape()[0]});
    const Index width = q.shape()[2] / Heads;
    const Index key_heads = k.shape()[2] / width;
    const auto split = [&](const Var& x, Index heads) {
      const Shape shape = x.shape().with(0, batch);
      return build::reshape(build::broadcast(x, shape), shape.with(2, heads).then(shape[2] / heads));
    };
    Var seed;
    if constexpr (Rate > 0) {  // As in `dropout`, replicas with different weights drop different ones.
      const Var replica = build::replica_index(graph, q.varying() | k.varying() | mask.varying() | bias.varying());
      seed = elementwise<FoldInOp>(key, build::cast(replica, DType::u64));
    }
    const Var mixed = with_stack_room([&] {
      return build::attention(split(q, Heads), split(k, key_heads), split(v, key_heads), HasMask ? mask : Var{},
                              HasBias ? bias : Var{}, seed, inverse_root(width), Rate);
    });
    return build::reshape(mixed, {3, {batch, q.shape()[1], mixed.shape().size(2, 4)}});
  }
};

template <Index Heads, class Q, class K, class V>
constexpr bool check_attention() {
  constexpr bool are_sequences = Q::rank == 3 && K::rank == 3 && V::rank == 3;
  static_assert(are_sequences, "weft: attention takes [batch, tokens, width]");
  static_assert(FloatElement<typename V::value_type>, "weft: attention needs floats; use cast<float>(x)");
  static_assert(std::is_same_v<typename Q::value_type, typename V::value_type> &&
                    std::is_same_v<typename K::value_type, typename V::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  constexpr bool has_heads = !are_sequences || (Heads > 0 && Q::shape[2] % Heads == 0);
  static_assert(has_heads, "weft: the number of heads must divide the width");
  if constexpr (are_sequences && has_heads) {
    constexpr Index width = Q::shape[2] / Heads;
    constexpr Index key_heads = K::shape[2] % width == 0 ? K::shape[2] / width : 0;
    constexpr bool has_groups = key_heads > 0 && Heads % key_heads == 0 && V::shape[2] % key_heads == 0;
    static_assert(
        has_groups,
        "weft: the heads of the keys are as wide as the queries', and their number divides the queries' heads "
        "and the values' width");
    constexpr Shape batch{1, {std::max({Q::shape[0], K::shape[0], V::shape[0]})}};
    static_assert(K::shape[1] == V::shape[1] && broadcasts_to(Q::shape.axes(0, 1), batch) &&
                      broadcasts_to(K::shape.axes(0, 1), batch) && broadcasts_to(V::shape.axes(0, 1), batch),
                  "weft: attention needs a value for each key, and one size of batch");
    return has_groups;
  }
  return false;
}

/// A mask or a bias as an operand. `None` becomes one that is never read.
template <class T, Shape Scores, class X>
constexpr auto score_operand([[maybe_unused]] const X& x) {
  if constexpr (std::is_same_v<X, None>) {
    return scalar<bool>(false);
  } else {
    static_assert(broadcasts_to(X::shape, Scores) && X::rank != 3,
                  "weft: a mask is [queries, keys], or broadcasts from four axes to [batch, heads, queries, keys]; "
                  "for [batch, keys] use nn::padding_mask");
    static_assert(std::is_same_v<typename X::value_type, T>,
                  "weft: a mask is bool, and a bias has the queries' type; pass that as nn::ScoreBias{bias, mask}");
    return x;
  }
}

template <Index Heads, double Rate, class Q, class K, class V, class Mask, class Bias>
constexpr auto attended(const Q& q, const K& k, const V& v, const Mask& mask, const Bias& bias, const auto& key) {
  using T = typename V::value_type;
  constexpr Shape scores{4, {std::max({Q::shape[0], K::shape[0], V::shape[0]}), Heads, Q::shape[1], K::shape[1]}};
  static_assert(Rate == 0 || scores.size() <= Index{1} << 32, "weft: one key gives at most 2^32 numbers; split it");
  constexpr Shape shape{3, {scores[0], scores[2], V::shape[2] * Q::shape[2] / K::shape[2]}};
  using Rule = AttentionRule<Heads, Rate, !std::is_same_v<Mask, None>, !std::is_same_v<Bias, None>>;
  return eval(
      make_expression<Rule, T, shape>(q, k, v, score_operand<bool, scores>(mask), score_operand<T, scores>(bias), key));
}

}  // namespace detail

namespace nn {

/// Attention with `Heads` heads between projections of shape [batch, tokens, width]. Keys and values may have fewer
/// heads, which groups of the queries' share. A query sees a key where `mask` is true, and one that sees none gets
/// zeros. `Rate` is the dropout of the weights.
template <Index Heads, double Rate = 0.0, Expression Q, Expression K, Expression V, class Mask = None,
          Mode M = Evaluation>
constexpr auto attention(const Q& queries, const K& keys, const V& values, const Mask& mask = {},
                         [[maybe_unused]] const M& mode = {}) {
  static_assert(Rate >= 0 && Rate <= 1, "weft: a dropout rate must be from 0 to 1");
  const auto attend = [&](const auto& visible, const auto& bias) {
    if constexpr (!detail::check_attention<Heads, typename Q::Evaluated, typename K::Evaluated,
                                           typename V::Evaluated>()) {
      return eval(queries);  // Draws no further errors.
    } else if constexpr (M::training && Rate > 0) {
      return detail::attended<Heads, Rate>(queries, keys, values, visible, bias, mode.key.bits);
    } else {
      return detail::attended<Heads, 0.0>(queries, keys, values, visible, bias, detail::scalar<bool>(false));
    }
  };
  if constexpr (requires { mask.bias; }) {
    return attend(mask.mask, mask.bias);
  } else {
    return attend(mask, None{});
  }
}

}  // namespace nn
}  // namespace weft
