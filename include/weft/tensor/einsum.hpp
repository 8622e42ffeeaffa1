// `einsum`: products and sums, written with a letter for each axis.
#pragma once

#include <type_traits>

#include "weft/core/name.hpp"
#include "weft/ops/einsum.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail {

template <Name Subscripts, class... Sizes>
struct EinsumRule {
  using Fault = EinsumSpec::Fault;
  static constexpr EinsumSpec parse() { return {Subscripts.view(), {Sizes::shape...}}; }
  static constexpr Fault fault = parse().fault;
  static_assert(fault != Fault::syntax,
                "weft: the subscripts of einsum are letters, commas, one ... for each term, and ->");
  static_assert(fault != Fault::operands, "weft: einsum needs one term for each operand, and takes at most 8");
  static_assert(fault != Fault::rank, "weft: a term of einsum needs one letter for each axis of its operand");
  static_assert(fault != Fault::sizes, "weft: a letter of einsum stands for axes of different sizes");
  static_assert(fault != Fault::output,
                "weft: the output of einsum has at most 6 different letters, all from its inputs");
  static constexpr Shape shape = fault == Fault::none ? parse().shape_of(parse().output) : Shape{};

  static constexpr Var lower(Graph& /*graph*/, const auto&... xs) {
    const EinsumSpec spec = parse();
    const Var operands[] = {xs...};
    return with_stack_room([&] { return Contraction(spec, operands).result(); });
  }
};

}  // namespace detail

/// As NumPy's, such as `einsum<"bij,bjk->bik">(a, b)`. The compiler picks the order with the fewest multiplications.
template <Name Subscripts, Expression X, Expression... Xs>
constexpr auto einsum(const X& x, const Xs&... xs) {
  using T = typename X::value_type;
  static_assert((std::is_same_v<T, typename Xs::value_type> && ...),
                "weft: these operands have different element types; convert one with cast<T>(x)");
  static_assert(!detail::NarrowInteger<T>, "weft: einsum of bool or narrow integers would overflow; cast<T>(x) first");
  using Rule = detail::EinsumRule<Subscripts, typename X::Sizes, typename Xs::Sizes...>;
  return detail::make_expression<Rule, T, Rule::shape>(x, xs...);
}

}  // namespace weft
