// Stacks of trees: `N` trees of one type, held as one whose leaves have another axis in front.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tensor/tensor_tree.hpp"
#include "weft/tree/without.hpp"

namespace weft {

template <class Struct, Index N>
struct StackOf;

namespace detail {

template <class Tree, Index N>
struct Stacking {
  static_assert(Record<Tree>, "weft: only trees of tensors can be stacked");
  using Type = std::conditional_t<std::is_same_v<Tree, None>, None, StackOf<Tree, N>>;
};

}  // namespace detail

/// `Tensor<T, N, Dims...>` for a tensor, the like of each part for an array, pair or tuple, and `StackOf` for a struct.
template <class Tree, Index N>
using Stacked = typename detail::Stacking<Tree, N>::Type;

namespace detail {

template <class T, Index... Dims, Index N>
struct Stacking<Tensor<T, Dims...>, N> {
  using Type = Tensor<T, N, Dims...>;
};
template <class T, std::size_t Count, Index N>
struct Stacking<std::array<T, Count>, N> {
  using Type = std::array<Stacked<T, N>, Count>;
};
template <class... Ts, Index N>
struct Stacking<std::tuple<Ts...>, N> {
  using Type = std::tuple<Stacked<Ts, N>...>;
};
template <class A, class B, Index N>
struct Stacking<std::pair<A, B>, N> {
  using Type = std::pair<Stacked<A, N>, Stacked<B, N>>;
};

/// The inverse of `Stacking`. `members` is 0 for a tree with no leaves.
template <class Tree>
struct Unstacking {
  static_assert(std::is_same_v<Tree, None>,
                "weft: vmap and scan go along the first axis of tensors, and of tuples, arrays and Stacked trees. Pass "
                "a struct's members one by one, and capture what all members use or wrap it in shared(x)");
  using Type = None;
  static constexpr Index members = 0;
};

template <class... Stacks>
constexpr Index common_members() {
  constexpr Index members = std::max({Index{0}, Unstacking<Stacks>::members...});
  static_assert(((Unstacking<Stacks>::members == members || Unstacking<Stacks>::members == 0) && ...),
                "weft: everything that vmap or scan goes along needs a first axis of the same size");
  return members;
}

template <class... Stacks>
struct CommonMembers {
  static constexpr Index members = common_members<Stacks...>();
};

template <class Stack>
using MemberOf = typename Unstacking<Stack>::Type;

template <class T, Index N, Index... Dims>
struct Unstacking<Tensor<T, N, Dims...>> {
  using Type = Tensor<T, Dims...>;
  static constexpr Index members = N;
};
template <class Struct, Index N>
struct Unstacking<StackOf<Struct, N>> {
  using Type = Struct;
  static constexpr Index members = N;
};
template <class T, std::size_t Count>
struct Unstacking<std::array<T, Count>> : CommonMembers<T> {
  using Type = std::array<MemberOf<T>, Count>;
};
template <class... Ts>
struct Unstacking<std::tuple<Ts...>> : CommonMembers<Ts...> {
  using Type = std::tuple<MemberOf<Ts>...>;
};
template <class A, class B>
struct Unstacking<std::pair<A, B>> : CommonMembers<A, B> {
  using Type = std::pair<MemberOf<A>, MemberOf<B>>;
};

template <class Struct, Index N, std::size_t... I>
auto stacked_children(std::index_sequence<I...>) -> std::tuple<Stacked<ChildType<I, Struct>, N>...>;

template <class Struct, auto Pointer, std::size_t... I>
constexpr std::size_t child_number(std::index_sequence<I...> /*children*/) {
  const Struct probe{};
  const void* const wanted = &(probe.*Pointer);
  return ((wanted == &child<I>(probe) ? I : 0) + ...);
}

template <class Tree, Index N>
struct IsOmitted<StackOf<Omitted<Tree>, N>> : std::true_type {};

/// Copies one member of a stack on any device to a tree on the host.
template <class Tree, class Stack>
void read_member(Tree& tree, const Stack& stack, Index member) {
  const auto read = [&](auto& leaf, const auto& whole) {
    const Buffer& source = *Internals::buffer(whole);
    Buffer*& target = Internals::buffer(leaf);
    Buffer::unshare(target, false);
    source.memory().copy(target->data(), static_cast<const char*>(source.data()) + member * target->bytes(),
                         target->bytes());
  };
  for_each_leaf(read, tree, stack);
}

template <class Stack>
void require_member(Index member) {
  constexpr Index members = Unstacking<Stack>::members;
  if (member < 0 || member >= members) fail("member ", member, " is out of range for a stack of ", members);
}

}  // namespace detail

/// `N` structs, stacked leaf by leaf under the same paths. It starts as zeros.
template <class Struct, Index N>
struct StackOf {
  decltype(detail::stacked_children<Struct, N>(detail::ChildNumbers<Struct>{})) children;
};

template <class Struct, Index N>
struct TreeTraits<StackOf<Struct, N>> {
  static constexpr auto names = detail::child_names<Struct>(detail::ChildNumbers<Struct>{});
  static constexpr auto& children(auto& stack) { return stack.children; }
};

/// The stack of one data member, as in `field<&Mlp::head>(models)`.
template <auto Pointer, class Stack>
constexpr auto& field(Stack& stack) {
  using Struct = detail::MemberOf<std::remove_const_t<Stack>>;
  return std::get<detail::child_number<Struct, Pointer>(detail::ChildNumbers<Struct>{})>(stack.children);
}

/// A copy of one member, on the host.
template <class Stack>
detail::MemberOf<Stack> member_of(const Stack& stack, Index member) {
  detail::require_member<Stack>(member);
  detail::MemberOf<Stack> tree{};
  detail::read_member(tree, stack, member);
  return tree;
}

/// Overwrites one member with a tree on the host. The stack may be on any device.
template <class Stack>
void set_member(Stack& stack, Index member, const detail::MemberOf<Stack>& tree) {
  detail::require_member<Stack>(member);
  const auto write = [&](auto& whole, const auto& leaf) {
    const std::size_t bytes = detail::Internals::buffer(leaf)->bytes();
    detail::Buffer*& target = detail::Internals::buffer(whole);
    detail::Buffer::unshare(target);
    target->memory().copy(static_cast<char*>(target->data()) + member * bytes, leaf.data(), bytes);
  };
  for_each_leaf(write, stack, tree);
}

/// The stack of `make(0)` to `make(N - 1)`.
template <Index N, class F>
  requires(!Expression<F>)
auto stack(const F& make) {
  Stacked<detail::Evaluated<std::invoke_result_t<const F&, int>>, N> stacked{};
  for (int member = 0; member < N; ++member) set_member(stacked, member, make(member));
  return stacked;
}

}  // namespace weft
