// How a replica sees each argument of `Strategy::run`.
#pragma once

#include <type_traits>

#include "weft/replicas/varying.hpp"
#include "weft/tensor/compile.hpp"
#include "weft/tree/parts.hpp"

namespace weft::detail {

template <class T>
struct IsVarying : std::bool_constant<is_varying<T>> {};

/// For an argument passed as `A&&`. A plain tree is shared by all replicas, so none may write it.
template <class A, class MeshType, class V = std::remove_cvref_t<A>>
struct OnReplica {
  static_assert(!has_part<IsVarying, V>(),
                "weft: a Varying inside a struct, tuple or container cannot be an argument of run; pass it on its own");
  using Compiled = Argument<const Evaluated<V>>;
  using Host = const V;
  static constexpr bool is_shared = true;

  static void check(const auto& /*tree*/, int /*replicas*/, int /*position*/) {}
  static const auto& get(const auto& tree, int /*local*/) { return tree; }
};

template <class A, class MeshType, class T, Name... Axes>
struct OnReplica<A, MeshType, Varying<T, Axes...>> {
  using V = Varying<T, Axes...>;
  static constexpr bool is_shared = false;
  static constexpr bool writable = std::is_same_v<A, V&>;
  using Compiled = Argument<std::conditional_t<writable, T, const T>, V::template axes_in<MeshType>()>;
  /// A host function's writes are not checked, so it may write only a value that may differ along every mesh axis.
  using Host = std::conditional_t<writable && Compiled::varying == MeshType::all, T, const T>;

  static void check(const V& value, int replicas, int position) {
    require_copies(value.size(), replicas, "argument ", position);
  }
  static auto& get(auto& value, int local) { return Replicas::of(value)[local]; }
};

template <class F, class... Trees>
constexpr bool check_host_call() {
  constexpr bool invocable = std::is_invocable_v<const F&, Trees&...>;
  static_assert(invocable,
                "weft: the function cannot take these arguments. Unless it is wrapped in compile(...), it can update "
                "only PerReplica values");
  return invocable;
}

template <class F>
inline constexpr bool is_compiled = false;
template <class F, class B>
inline constexpr bool is_compiled<Compiled<F, B>> = true;

}  // namespace weft::detail
