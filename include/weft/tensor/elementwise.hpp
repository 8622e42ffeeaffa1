// Element-wise operations on tensors: the rules for shapes and element types. The operations themselves are primitives.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/ops/primitives/math.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail {

template <class Op>
struct ApplyRule {
  static constexpr Var lower(Graph& /*graph*/, const auto&... xs) {
    return apply<Op>(std::make_index_sequence<sizeof...(xs)>{}, xs...);
  }
};

template <class T>
struct CastRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::cast(x, dtype_of<T>); }
};

}  // namespace detail

/// Converts each element. A float beyond an integer's range saturates, and NaN becomes 0.
template <class T, Expression X>
constexpr auto cast(const X& x) {
  static_assert(Element<T>, "weft: elements are float, double, half, bfloat16, bool, or integers of 8 to 64 bits");
  return detail::make_expression<detail::CastRule<T>, T, X::shape>(x);
}

namespace detail {

/// An operand as diagnostics show it: its tensor type, or the type of a number.
template <class X>
struct Plain {
  using Type = X;
  using Element = void;
  static constexpr Shape shape{};
};
template <Expression X>
struct Plain<X> {
  using Type = typename X::Evaluated;
  using Element = typename X::value_type;
  static constexpr Shape shape = X::shape;
};

/// The element type of the first tensor that is not bool. Failing that the numbers decide, as float or int32.
template <class... Xs>
constexpr DType common_type() {
  DType type = DType::boolean;
  const auto consider = [&]<class T>(std::type_identity<T> /*type*/) {
    if constexpr (Element<T>) type = type == DType::boolean ? dtype_of<T> : type;
  };
  (consider(std::type_identity<typename Plain<Xs>::Element>{}), ...);
  if (type != DType::boolean || ((Expression<Xs> || std::is_same_v<Xs, bool>) && ...)) return type;
  return ((Expression<Xs> || std::is_integral_v<Xs>) && ...) ? DType::i32 : DType::f32;
}

template <class... Xs>
constexpr Shape common_shape() {
  Shape shape;
  ((shape = broadcast_shape(shape, Plain<Xs>::shape)), ...);
  return shape;
}

template <class... Xs>
constexpr Shape checked_common_shape() {
  constexpr Shape shape = common_shape<Xs...>();
  static_assert((broadcasts_to(Plain<Xs>::shape, shape) && ...),
                "weft: these shapes do not broadcast: from the last axis back, sizes must be equal or 1");
  return shape;
}

/// The element type in which `Op` works on `Xs`. Only bool is converted silently, since that loses nothing.
template <class Op, class... Xs>
constexpr DType promotion() {
  using Type = TypeOf<common_type<Xs...>()>;
  constexpr Accepts accepts = accepted_by<Op>();
  constexpr bool one_type = (OneOf<typename Plain<Xs>::Element, Type, bool, void> && ...);
  static_assert(one_type, "weft: these operands have different element types; convert one with cast<T>(x)");
  static_assert(FloatElement<Type> || ((Expression<Xs> || std::is_integral_v<Xs>) && ...),
                "weft: a float cannot meet an integer tensor; convert the tensor with cast<float>(x)");
  static_assert(accepts != Accepts::floats || FloatElement<Type>,
                "weft: this operation needs floats; use cast<float>(x), or floor_divide to divide integers");
  static_assert(accepts != Accepts::integers || IntegerElement<Type>, "weft: this operation needs integers");
  static_assert(accepts != Accepts::bits || !FloatElement<Type>, "weft: this operation needs bool or integers");
  static_assert(accepts != Accepts::numbers || !std::is_same_v<Type, bool>,
                "weft: this operation needs numbers; use &, | and ! on bool, or cast<T>(x)");
  return dtype_of<Type>;
}

/// `x` with elements `T`.
template <class T, class X>
constexpr decltype(auto) operand(const X& x) {
  if constexpr (Number<X>) {
    require_finite_fit<T>(x);
    return scalar<T>(x);
  } else if constexpr (std::is_same_v<typename X::value_type, T>) {
    return (x);
  } else {
    return cast<T>(x);
  }
}

/// `x` in the type that its arithmetic is done in, for a formula whose parts need not fit in a half.
template <Expression X>
constexpr decltype(auto) widened(const X& x) {
  return operand<Compute<typename X::value_type>>(x);
}

/// The result of such a formula, with elements `T`.
template <class T, Expression X>
constexpr auto narrowed(const X& x) {
  return operand<T>(x);
}

/// `x` as an operand of `Op` on elements `T`. A number meets halves as a float, since the result may fit where the
/// number does not. A comparison rounds it to their digits, so that `x == 0.1` finds what was set to 0.1.
template <class Op, class T, class X>
constexpr decltype(auto) operand_of(const X& x) {
  if constexpr (!Number<X>) {
    return operand<T>(x);
  } else if constexpr (NarrowFloat<T> && Predicate<Op>) {
    require_finite_fit<T>(x);
    return scalar<float>(with_digits_of<T>(static_cast<float>(x)));
  } else {
    using Held = std::conditional_t<NarrowFloat<T>, float, T>;
    require_finite_fit<Held>(x);
    return scalar<Held>(x);
  }
}

template <Shape S, class Condition, class A, class B>
constexpr auto choose(const Condition& condition, const A& a, const B& b) {
  static_assert(std::is_same_v<typename Condition::value_type, bool>, "weft: the condition of where must be bool");
  using T = TypeOf<promotion<WhereOp, typename Plain<A>::Type, typename Plain<B>::Type>()>;
  return make_expression<ApplyRule<WhereOp>, T, S>(condition, operand<T>(a), operand<T>(b));
}

}  // namespace detail

/// Applies a primitive to tensors and numbers, under NumPy's rules of broadcasting.
template <Primitive Op, class... Xs>
  requires Operands<Xs...> && (Expression<Xs> || ...)
constexpr auto elementwise(const Xs&... xs) {
  static_assert(sizeof...(Xs) < detail::max_inputs, "weft: a primitive has at most three operands");
  constexpr Shape shape = detail::checked_common_shape<typename detail::Plain<Xs>::Type...>();
  if constexpr (std::is_same_v<Op, WhereOp>) {
    return detail::choose<shape>(xs...);
  } else {
    using T = detail::TypeOf<detail::promotion<Op, typename detail::Plain<Xs>::Type...>()>;
    using Result = std::conditional_t<detail::Predicate<Op>, bool, T>;
    return detail::make_expression<detail::ApplyRule<Op>, Result, shape>(detail::operand_of<Op, T>(xs)...);
  }
}

template <class T, Index... Dims>
constexpr Tensor<T, Dims...>& operator+=(Tensor<T, Dims...>& x, const auto& y) {
  return x = x + y;
}
template <class T, Index... Dims>
constexpr Tensor<T, Dims...>& operator-=(Tensor<T, Dims...>& x, const auto& y) {
  return x = x - y;
}
template <class T, Index... Dims>
constexpr Tensor<T, Dims...>& operator*=(Tensor<T, Dims...>& x, const auto& y) {
  return x = x * y;
}
template <class T, Index... Dims>
constexpr Tensor<T, Dims...>& operator/=(Tensor<T, Dims...>& x, const auto& y) {
  return x = x / y;
}

}  // namespace weft
