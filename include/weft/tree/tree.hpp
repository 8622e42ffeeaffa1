// Trees: structs and containers whose leaves are tensors, walked without any registration.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/error.hpp"
#include "weft/tree/pfr.hpp"

namespace weft {

/// A tree with no leaves: an absent bias, say.
struct None {
  constexpr bool operator==(const None&) const = default;
};

/// Specialize this to make a tree of a class that is not an aggregate. Give it `children(auto& tree)`, which returns
/// `std::tie` of the members, and an array of their `names`. An empty name adds nothing to a path.
template <class T>
struct TreeTraits;

namespace detail {

template <class T>
concept OptedIn = requires { TreeTraits<T>::names; };

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

template <class T>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<std::tuple<Ts...>> = true;
template <class A, class B>
inline constexpr bool is_tuple<std::pair<A, B>> = true;

template <class T>
concept OptionalLike = requires(T& tree) {
  tree.has_value();
  tree.reset();
  *tree;
};

template <class T>
concept MapLike = requires(T& tree, const typename T::key_type& key) { tree.find(key)->second; };

/// A tree whose structure is known only at run time.
template <class T>
concept Dynamic = is_vector<T> || OptionalLike<T> || MapLike<T>;

/// A tree with a fixed number of children, of any types.
template <class T>
concept Record = OptedIn<T> || is_tuple<T> || (std::is_aggregate_v<T> && std::is_class_v<T> && !is_array<T>);

template <class T>
struct AnyBaseOf {
  template <class Base>
    requires(std::is_base_of_v<Base, T> && !std::is_same_v<Base, T>)
  operator Base() const;
};

/// Detects a base class, which PFR would refuse with thousands of lines of errors. The first initializer of an
/// aggregate goes to its base, if it has one. The second test excludes a first member that accepts anything, such as
/// `std::any`. nvcc gets such a test wrong, as `pfr.hpp` says.
#ifdef __NVCC__
template <class T>
concept HasBase = false;
#else
template <class T>
concept HasBase = requires { T{AnyBaseOf<T>{}}; } && !requires { T{AnyBaseOf<void>{}}; };
#endif

template <Record T>
constexpr std::size_t child_count() {
  if constexpr (OptedIn<T>) {
    return std::size(TreeTraits<T>::names);
  } else if constexpr (is_tuple<T>) {
    return std::tuple_size_v<T>;
  } else if constexpr (HasBase<T>) {
    static_assert(never<T>, "weft: a tree cannot have a base class; make the base a member, or specialize TreeTraits");
    return 0;
  } else {
    return boost::pfr::tuple_size_v<T>;
  }
}

template <std::size_t I, class Tree>
constexpr auto& child(Tree& tree) {
  using T = std::remove_const_t<Tree>;
  if constexpr (OptedIn<T>) {
    return std::get<I>(TreeTraits<T>::children(tree));
  } else if constexpr (is_tuple<T>) {
    return std::get<I>(tree);
  } else {
    return boost::pfr::get<I>(tree);
  }
}

template <std::size_t I, class Tree>
using ChildType = std::remove_cvref_t<decltype(child<I>(std::declval<Tree&>()))>;

/// `Tree{}`, for use as an argument in a constexpr function or a default member initializer. The call keeps the
/// temporaries of the tree's own member initializers out of the caller's expression, where nvcc has two faults:
///  - Its code generator crashes on those that the elements of an array share.
///  - Its constant evaluator forgets the destructors of whichever scope fills a 64 KiB block of its stack, and then
///    reports a leak. A large tree's temporaries would leave tracing an arbitrary part of a block, not a whole one.
template <class Tree>
constexpr std::remove_const_t<Tree> default_tree() {
  return std::remove_const_t<Tree>{};
}

/// Replaces `Path` in a walk that needs no paths, so that no field name is instantiated.
struct NoPath {
  template <class Tree, std::size_t I>
  constexpr NoPath field() const {
    return {};
  }
  constexpr NoPath operator/(const auto& /*key*/) const { return {}; }
};

/// Whether a walk gives a `T` to its visitor whole. `parts.hpp` has visitors that take more than leaves.
template <class F, class T>
inline constexpr bool takes_whole = !is_array<T> && !Dynamic<T> && !Record<T>;

template <class Path, class F, class Tree, class... Others>
constexpr void walk(const Path& path, F& f, Tree& tree, Others&... others);

template <std::size_t I, class Path, class F, class Tree, class... Others>
constexpr void walk_child(const Path& path, F& f, Tree& tree, Others&... others) {
  walk(path.template field<std::remove_const_t<Tree>, I>(), f, child<I>(tree), child<I>(others)...);
}

template <std::size_t... I, class Path, class F, class Tree, class... Others>
constexpr void walk_children(std::index_sequence<I...> /*children*/, [[maybe_unused]] const Path& path,
                             [[maybe_unused]] F& f, [[maybe_unused]] Tree& tree, [[maybe_unused]] Others&... others) {
  // The usual case needs no `walk_child`, which spares a function for each child.
  if constexpr (sizeof...(Others) == 0) {
    (walk(path.template field<std::remove_const_t<Tree>, I>(), f, child<I>(tree)), ...);
  } else {
    (walk_child<I>(path, f, tree, others...), ...);
  }
}

template <class Path, class F, class Tree, class... Others>
constexpr void walk(const Path& path, F& f, Tree& tree, Others&... others) {
  using T = std::remove_const_t<Tree>;
  if constexpr (takes_whole<F, T> && std::is_same_v<Path, NoPath>) {
    f(tree, others...);
  } else if constexpr (takes_whole<F, T>) {
    f(path.view(), tree, others...);
  } else if constexpr (is_array<T> || is_vector<T>) {
    if (((others.size() != tree.size()) || ...)) refuse("weft: the trees differ in the length of a vector");
    for (std::size_t i = 0; i < tree.size(); ++i) walk(path / i, f, tree[i], others[i]...);
  } else if constexpr (OptionalLike<T>) {
    if (((others.has_value() != tree.has_value()) || ...)) refuse("weft: an optional is empty in only some trees");
    if (tree.has_value()) walk(path, f, *tree, *others...);
  } else if constexpr (MapLike<T>) {
    if (((others.size() != tree.size()) || ...)) refuse("weft: the trees differ in the keys of a map");
    for (auto& [key, value] : tree) {
      if (((others.find(key) == others.end()) || ...)) refuse("weft: the trees differ in the keys of a map");
      walk(path / key, f, value, others.find(key)->second...);
    }
  } else {
    walk_children(std::make_index_sequence<child_count<T>()>{}, path, f, tree, others...);
  }
}

}  // namespace detail

/// Calls `f` on each leaf of `tree` in order, together with the matching leaf of each of the `others`.
template <class F, class Tree, class... Others>
constexpr void for_each_leaf(F&& f, Tree&& tree, Others&&... others) {
  detail::walk(detail::NoPath{}, f, tree, others...);
}

}  // namespace weft
