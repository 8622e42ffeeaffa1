// Ensembles: many independent copies of a tree, stacked so that one step serves them all.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/strategy/strategy.hpp"
#include "weft/tensor/vmap.hpp"

namespace weft {

/// Up to `Capacity` members, numbered from `first`: all of an ensemble, or one replica's share. Spare slots repeat a
/// real member, so that they stay finite.
template <class Tree, Index Capacity>
struct Ensemble {
  Stacked<Tree, Capacity> members;
  Tensor<bool, Capacity> active;  ///< The slots that hold a member, which come first.
  Tensor<std::int32_t> first;
  Tensor<std::int32_t> total;  ///< On all replicas together.

  int size() const {
    const Tensor flags = to(host, active);
    return static_cast<int>(std::count(flags.data(), flags.data() + Capacity, true));
  }
  bool holds(int number) const { return number >= first.item() && number < first.item() + size(); }

  /// A copy of one member, on the host.
  Tree member(int number) const { return member_of(members, slot_of(number)); }
  void set_member(int number, const Tree& tree) { weft::set_member(members, slot_of(number), tree); }

 private:
  int slot_of(int number) const {
    if (!holds(number))
      detail::fail("member ", number, " is not among the ", size(), " here, which start at ", first.item());
    return number - first.item();
  }
};

namespace detail {

template <Index Capacity, class F>
auto share_of_ensemble(const F& make, int total, int share, int shares) {
  if (total < 1) fail("an ensemble needs at least one member, not ", total);
  if (total > Capacity * shares) {
    fail(total, " members do not fit ", shares, " share(s) of ", Capacity, ". Raise the capacity to ",
         ceil_div(total, shares), ", or add replicas");
  }
  const auto start = [&](int number) { return static_cast<int>(ceil_div(Index{total} * number, shares)); };
  const int first = start(share);
  const int count = start(share + 1) - first;
  Ensemble<Evaluated<std::invoke_result_t<const F&, int>>, Capacity> ensemble{{}, {}, first, total};
  for (int slot = 0; slot < count; ++slot) {
    set_member(ensemble.members, slot, make(first + slot));
    set_member(ensemble.active, slot, true);
  }
  if (count < Capacity) {
    const auto spare = count > 0 ? member_of(ensemble.members, 0) : make(0);
    for (int slot = count; slot < Capacity; ++slot) set_member(ensemble.members, slot, spare);
  }
  return ensemble;
}

template <class T>
inline constexpr bool is_ensemble = false;
template <class Tree, Index Capacity>
inline constexpr bool is_ensemble<Ensemble<Tree, Capacity>> = true;

template <class Count>
void require_same_size(const Count& a, const Count& b) {
  // Reading from a device would stall every step, so each thread remembers the last pairs of addresses that it
  // compared.
  constexpr unsigned remembered = 64;
  thread_local std::pair<const void*, const void*> compared[remembered];
  thread_local unsigned next = 0;
  const std::pair<const void*, const void*> pair(Internals::buffer(a)->data(), Internals::buffer(b)->data());
  const bool on_device = device_of(a) != host;
  for (unsigned i = 0; on_device && i < remembered; ++i) {
    if (compared[i] == pair) return;
  }
  if (a.item() != b.item())
    fail("each_member was given ensembles of ", a.item(), " and ", b.item(), " members. Make them with one number");
  if (on_device) compared[next++ % remembered] = pair;
}

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F>
class EachMember : private F {
 public:
  constexpr EachMember() = default;
  constexpr explicit EachMember(const F& f) : F(f) {}

  /// Throws if the ensembles differ in size, since their slots would then hold different members.
  template <class First, class... Others>
  static void check_arguments(const First& first, const Others&... others) {
    [[maybe_unused]] const auto check = [&]<class Other>([[maybe_unused]] const Other& other) {
      if constexpr (is_ensemble<First> && is_ensemble<Other>) require_same_size(first.total, other.total);
    };
    (check(others), ...);
  }

  template <class First, class... Rest>
  constexpr auto operator()(First& ensemble, Rest&&... rest) const {
    static_assert(is_ensemble<std::remove_const_t<First>>, "weft: the first argument of each_member is an Ensemble");
    return call(ensemble, ensemble.members, mapped(rest)...);
  }

 private:
  template <class Arg>
  static constexpr decltype(auto) mapped(Arg& argument) {
    if constexpr (is_ensemble<std::remove_const_t<Arg>>) {
      return (argument.members);
    } else {
      return shared(argument);
    }
  }

  /// Members on other replicas are independent of these, so `F` does not see the mesh axes along which they are spread.
  template <class... Args>
  constexpr auto call(const auto& ensemble, Args&&... args) const {
    using Call = MappedCall<F, Args&&...>;
    const AxisSet between = Internals::var(ensemble.active, graph_of(args...)).varying();
    if constexpr (std::is_void_v<typename Call::Returned>) {
      Call::run(*this, between, args...);
    } else {
      return Ensemble<Evaluated<typename Call::Returned>, Call::members>{
          Call::run(*this, between, args...), ensemble.active, ensemble.first, ensemble.total};
    }
  }
};

}  // namespace detail

/// The ensemble of `make(0)` to `make(members - 1)`.
template <Index Capacity, class F>
auto make_ensemble(int members, const F& make) {
  return detail::share_of_ensemble<Capacity>(make, members, 0, 1);
}

/// The same, shared as evenly as it can be along the named mesh axes, or along all. `make` runs on several threads.
template <Index Capacity, Name... Axes, class B, class Link, class MeshType, class F>
auto make_ensemble(Strategy<B, Link, MeshType>& strategy, int members, const F& make) {
  constexpr MeshAxes axes = MeshType::template axes<Axes...>;
  const Topology& topology = strategy.topology();
  auto shares = strategy.distribute_values([&](int rank) {
    auto share = detail::share_of_ensemble<Capacity>(make, members, topology.index_in_group(rank, axes),
                                                     topology.group_size(axes));
    if constexpr (constexpr MeshAxes copies = MeshType::all & ~axes; copies != 0) {
      detail::exchange(share, share, *detail::host_group().communicator, {{}, {}, copies, Operation::broadcast});
    }
    return share;
  });
  return detail::Replicas::take<detail::Spread<typename decltype(shares)::value_type, axes, MeshType>>(
      std::move(shares), [](auto& share) -> auto& { return share; });
}

/// `f` for each member. It sees one member of each `Ensemble` among the arguments, which must be of one size,
/// and all of any other. What it assigns to a member stays, and what it returns makes an `Ensemble`.
template <class F>
constexpr auto each_member(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::EachMember<F>(f);
}

/// A copy of one member in every process, whichever replica has it.
template <class B, class Link, class MeshType, class Tree, Index Capacity, Name... Axes>
Tree member_of(Strategy<B, Link, MeshType>& strategy, const Varying<Ensemble<Tree, Capacity>, Axes...>& ensemble,
               int number) {
  const int total = ensemble[0].total.item();
  if (number < 0 || number >= total) detail::fail("member ", number, " is out of range for an ensemble of ", total);
  const auto fetch = [number](const Ensemble<Tree, Capacity>& share) {
    const int holder = all_reduce<Max>(share.holds(number) ? replica_index() : -1);
    return broadcast(share.holds(number) ? share.member(number) : Tree{}, holder);
  };
  return strategy.run(fetch, ensemble)[0];
}

/// Each leaf of all the members, stacked in their order, under the paths that one member has.
template <class B, class Link, class MeshType, class Tree, Index Capacity, Name... Axes>
NamedArrays gather_members(Strategy<B, Link, MeshType>& strategy,
                           const Varying<Ensemble<Tree, Capacity>, Axes...>& ensemble) {
  GatherOptions options;
  options.valid = ensemble[&Ensemble<Tree, Capacity>::active];
  return strategy.gather(ensemble[&Ensemble<Tree, Capacity>::members], options);
}

}  // namespace weft
