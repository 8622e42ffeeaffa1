// What attention adds to its scores, and which keys it hides from each query.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/tensor/creation.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

/// A number, or an integer tensor of rank 0 or of shape [batch], as an operand that broadcasts to the scores.
template <class X>
constexpr auto per_example(const X& x) {
  if constexpr (std::is_integral_v<X>) {
    return scalar<std::int32_t>(x);
  } else {
    static_assert(IntegerElement<typename X::value_type> && X::rank <= 1,
                  "weft: an offset or a length is an integer, or an integer tensor with one for each example");
    return reshape<-1, 1, 1, 1>(cast<std::int32_t>(x));
  }
}

/// Its offset is a constant of the graph even outside `compile`.
template <Index Queries, Index Keys>
struct CausalRule {
  static constexpr Var lower(Graph& graph) {
    const Var query = build::iota(graph, DType::i32, {2, {Queries, 1}});
    return build::iota(graph, DType::i32, {1, {Keys}}) <= (Keys == Queries ? query : query + (Keys - Queries));
  }
};

}  // namespace detail

namespace nn {

/// Lets each query see itself and the keys before it. The queries are the last of the keys. Masks combine with `&`.
template <Index Queries, Index Keys = Queries>
constexpr auto causal_mask() {
  return detail::make_expression<detail::CausalRule<Queries, Keys>, bool, Extents<Queries, Keys>::shape>();
}

/// The same for queries of which the first is key number `offset`.
template <Index Queries, Index Keys = Queries>
constexpr auto causal_mask(const auto& offset) {
  return iota<std::int32_t, Keys>() <= iota<std::int32_t, Queries, 1>() + detail::per_example(offset);
}

/// Lets each query see so many keys `before` its own and `after` it. The first query is key number `offset`.
template <Index Queries, Index Keys = Queries, class Offset = Index>
constexpr auto window_mask(Index before, Index after = 0, const Offset& offset = Keys - Queries) {
  if (before < 0 || after < 0) detail::refuse("weft: a window of attention cannot reach a negative number of keys");
  const auto own = iota<std::int32_t, Queries, 1>() + detail::per_example(offset);
  return (iota<std::int32_t, Keys>() >= own - before) & (iota<std::int32_t, Keys>() <= own + after);
}

/// Hides the keys from number `length` on. They cost no time.
template <Index Keys>
constexpr auto length_mask(const auto& length) {
  return iota<std::int32_t, Keys>() < detail::per_example(length);
}

/// Hides the keys for which `real`, of shape [batch, keys], is false.
template <Expression Real>
constexpr auto padding_mask(const Real& real) {
  static_assert(Real::rank == 2, "weft: a padding mask is made from [batch, tokens]");
  return reshape<Real::shape[0], 1, 1, Real::shape[1]>(real);
}

/// Stands wherever a mask does, and adds `bias` to the scores. That broadcasts as a mask does, and has a gradient.
template <Expression Values, class Mask = None>
struct ScoreBias {
  Values bias;
  Mask mask = {};
};
template <class Values, class... Mask>
ScoreBias(Values, Mask...) -> ScoreBias<Values, Mask...>;

}  // namespace nn
}  // namespace weft
