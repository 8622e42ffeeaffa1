// Variables that replicas share: kept equal at each write, or kept apart and aggregated when they are read.
//
// Both are trees of tensors, so they are arguments of compiled steps, alone or as members of a larger tree.
#pragma once

#include <type_traits>

#include "weft/collectives/collectives.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/device.hpp"
#include "weft/tensor/runner.hpp"
#include "weft/tree/parts.hpp"

namespace weft {

/// Aggregates by taking the value of the first replica.
struct FirstReplica {};

namespace detail {

template <class How>
constexpr bool check_aggregation() {
  static_assert(OneOf<How, Sum, Mean, FirstReplica>, "weft: a variable is aggregated by Sum, Mean or FirstReplica");
  return true;
}

template <class Tree, class Change>
constexpr void add_to(Tree& tree, const Change& change) {
  for_each_leaf([](auto& leaf, const auto& x) { leaf = leaf + x; }, tree, change);
}

/// In a compiled function, refuses to add to a summed variable what is the same on replicas that it sums over.
template <class Total, class... Xs>
constexpr void refuse_adding_copies(const Total& total, const Xs&... xs) {
  if (!WEFT_TRACING || !Internals::trace(total).is_in_function()) return;
  Graph& graph = Internals::trace(total).graph();
  if ((Internals::var(total, graph).varying() & ~(0U | ... | Internals::var(xs, graph).varying())) != 0) {
    refuse("weft: this would count one value once per replica; keep its variable with strategy.replicate instead");
  }
}

}  // namespace detail

/// A variable that is the same on all replicas: each write first aggregates its operand along the named mesh axes, or
/// along all. Make it with `strategy.replicate`.
template <class Tree, class How, Name... Axes>
struct SyncOnWrite {
  static_assert(detail::check_aggregation<How>());
  Tree value;

  constexpr void assign(const Tree& operand) { value = aggregated(operand); }
  constexpr void add(const Tree& operand) { detail::add_to(value, aggregated(operand)); }

 private:
  static constexpr Tree aggregated(const Tree& operand) {
    if constexpr (std::is_same_v<How, FirstReplica>) {
      return broadcast<Axes...>(operand);
    } else {
      return all_reduce<How, Axes...>(operand);
    }
  }
};

/// A variable of which each replica writes its own part, with no collective. Make it with `strategy.local_variable`,
/// and aggregate the parts with `strategy.read`.
template <class Tree, class How>
struct SyncOnRead {
  static_assert(detail::check_aggregation<How>());
  Tree value;

  constexpr void assign(const Tree& operand) {
    check(operand);
    value = operand;
  }
  constexpr void add(const auto& operand) {
    check(operand);
    detail::add_to(value, operand);
  }

 private:
  constexpr void check([[maybe_unused]] const auto& operand) const {
    if constexpr (std::is_same_v<How, Sum>)
      for_each_leaf([](const auto& total, const auto& x) { detail::refuse_adding_copies(total, x); }, value, operand);
  }
};

namespace detail {

/// How the replicas' copies of one part of a tree make its value. Whatever is not a local variable is equal in all.
template <class T>
struct Aggregation {
  using How = void;
  static constexpr bool is_variable = false;
};
template <class Tree, class By>
struct Aggregation<SyncOnRead<Tree, By>> {
  using How = By;
  static constexpr bool is_variable = true;
};
template <class Tree, class By, Name... Axes>
struct Aggregation<SyncOnWrite<Tree, By, Axes...>> {
  using How = void;
  static constexpr bool is_variable = true;
};

/// Calls `f` on each variable in `tree`, and on each leaf that is in none.
template <class F, class Tree>
void for_each_variable(const F& f, Tree& tree) {
  if constexpr (Aggregation<Tree>::is_variable || is_tensor<Tree>) {
    f(tree);
  } else if constexpr (is_array<Tree>) {
    for (auto& item : tree) for_each_variable(f, item);
  } else {
    static_assert(Record<Tree>, "weft: variables hold tensors, in structs, arrays, tuples and pairs");
    for_each_child([&](auto& part) { for_each_variable(f, part); }, tree);
  }
}

/// One replica's copy of a tree that varies along `Axes`, with each variable aggregated, on the host.
template <MeshAxes Axes, class Tree>
Tree read_variables(const Tree& own, Communicator& link) {
  Tree tree = to(host, own);
  const auto aggregate = [&]<class Part>([[maybe_unused]] Part& part) {
    using How = typename Aggregation<Part>::How;
    static_assert(Axes == 0 || Aggregation<Part>::is_variable,
                  "weft: this tensor differs between replicas and is in no variable; make it a SyncOnRead");
    if constexpr (Axes != 0 && std::is_same_v<How, FirstReplica>) {
      exchange(part, part, link, {{}, {}, Axes, Operation::broadcast});
    } else if constexpr (Axes != 0 && !std::is_void_v<How>) {
      all_reduce_in_place<How>(part, link, Axes);
    }
  };
  for_each_variable(aggregate, tree);
  return tree;
}

/// One replica's initial copy of `whole`. The first replica gets all of a summed variable and the others zero, since
/// equal shares would lose an integer's remainder.
template <class Tree>
Tree share_of(Tree whole, const Communicator& link, MeshAxes axes) {
  const auto clear_sums = []<class Part>([[maybe_unused]] Part& part) {
    if constexpr (std::is_same_v<typename Aggregation<Part>::How, Sum>) part = zeros_like(part);
  };
  if (link.topology().index_in_group(link.rank(), axes) != 0) for_each_variable(clear_sums, whole);
  return whole;
}

/// Copies `source`, which is on the host, into `tree`, whose tensors stay on their device.
template <class Tree>
void overwrite(Tree& tree, const Tree& source) {
  const auto copy = [](auto& leaf, const auto& from) {
    const Memory& memory = Internals::buffer(leaf)->memory();
    memory.copy(overwritable(leaf, memory), from.data(), Internals::buffer(from)->bytes());
  };
  for_each_leaf(copy, tree, source);
}

}  // namespace detail
}  // namespace weft
