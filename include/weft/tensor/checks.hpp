// What can be compiled or transformed: which functions, and which trees as their arguments and results.
//
// Each check says what is wrong once, and returns false so that its caller can skip what would fail in its wake. Checks
// are functions because clang discards a class whose assertion fails, and then complains of each use of it.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/tensor/tensor.hpp"
#include "weft/tree/tree.hpp"

namespace weft::detail {

/// The first part of `T`, from child `I` on, that is not a fixed tree of tensors; or else `void`. Asserting only after
/// this search keeps the depth of a model out of the diagnostic.
template <class T, std::size_t I = 0>
constexpr auto find_misfit() {
  if constexpr (is_tensor<T>) {
    return std::type_identity<void>{};
  } else if constexpr (is_array<T>) {
    return find_misfit<typename T::value_type>();
  } else if constexpr (!Record<T>) {
    return std::type_identity<T>{};
  } else if constexpr (I == child_count<T>()) {
    return std::type_identity<void>{};
  } else {
    using Found = decltype(find_misfit<ChildType<I, T>>());
    return std::conditional_t<std::is_void_v<typename Found::type>, decltype(find_misfit<T, I + 1>()), Found>{};
  }
}

template <class Tree>
using MisfitIn = typename decltype(find_misfit<std::remove_cvref_t<Tree>>())::type;

template <class T>
concept OnReplicas = requires { T::is_mirrored; };

template <class Misfit>
constexpr bool check_no_misfit() {
  if constexpr (Number<Misfit>) {
    static_assert(never<Misfit>,
                  "weft: a plain number would be frozen into the compiled function; make it a rank-0 tensor such as "
                  "Tensor<float>, or static constexpr if it never changes");
  } else if constexpr (Dynamic<Misfit>) {
    static_assert(never<Misfit>, "weft: a compiled function needs trees of fixed structure; use std::array or None");
  } else if constexpr (OnReplicas<Misfit>) {
    static_assert(never<Misfit>,
                  "weft: this value is on replicas; pass the function and its arguments to strategy.run");
  } else {
    static_assert(std::is_void_v<Misfit>,
                  "weft: this is not a tree of tensors; use arrays, tuples, and structs with public members and no "
                  "constructor, or specialize TreeTraits");
  }
  return std::is_void_v<Misfit>;
}

template <class F>
constexpr bool check_lambda() {
  static_assert(std::is_class_v<F>, "weft: compile and its transforms take a lambda; wrap the function in one");
  return std::is_class_v<F>;
}

template <class F>
constexpr bool check_stateless() {
  constexpr bool stateless = std::is_empty_v<F> && std::is_default_constructible_v<F>;
  static_assert(!check_lambda<F>() || stateless,
                "weft: what a lambda captures would be frozen into the compiled function; pass it as an argument, "
                "with a rank-0 tensor such as Tensor<float> for a number");
  return stateless;
}

/// `Trees` are const unless `F` may update them.
template <class F, class... Trees>
constexpr bool check_invocable() {
  if constexpr (std::is_invocable_v<const F&, Trees&...>) {
    return true;
  } else if constexpr (std::is_invocable_v<const F&, std::remove_const_t<Trees>&...>) {
    static_assert(never<F>,
                  "weft: the function updates an argument that is read-only here; pass a non-const variable, which "
                  "under strategy.run comes from strategy.replicate");
    return false;
  } else {
    static_assert(never<F>, "weft: the function cannot take these arguments; check their number, order and types");
    return false;
  }
}

}  // namespace weft::detail
