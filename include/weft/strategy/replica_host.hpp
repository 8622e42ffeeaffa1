// The base of `Strategy`: owns the transport and a back end for each replica of this process, and runs jobs on them.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/core/box.hpp"
#include "weft/core/fixed_array.hpp"
#include "weft/replicas/arguments.hpp"
#include "weft/replicas/local_replicas.hpp"
#include "weft/strategy/across_processes.hpp"

// The namespace keeps `detail` out of argument-dependent lookup on a `Strategy`.
namespace weft::detail::hosting {

template <Backend B, Transport Link, class MeshType>
class ReplicaHost {
 public:
  static constexpr bool may_span_processes = detail::may_span_processes<Link>;

  const Topology& topology() const { return topology_; }
  int replicas() const { return topology_.replicas(); }
  /// The replicas in this process.
  int local_replicas() const { return transport_.local_replicas(); }

  /// The rank of the first of them; the others follow it.
  int first_rank() const { return transport_.first_rank(); }

  /// Waits for the work that the devices of these replicas have been given. Reading a result does so by itself.
  void synchronize() {
    for (const auto& runner : runners_) runner->backend().memory().synchronize();
  }

  /// Returns once every process has called it. It has no timeout, so a process may work alone for any time before it.
  void wait_for_processes() { detail::wait_for_processes(transport_, replicas()); }

 protected:
  template <class... Options>
  explicit ReplicaHost(int count, Options&&... options)
      : topology_(MeshType::topology(count)),
        transport_(topology_, std::forward<Options>(options)...),
        runners_(transport_.local_replicas()) {
    transport_.run(
        [&](int local, Communicator& link) { runners_[local].emplace(Seat{link, local, local_replicas()}); });
  }

  /// A plain argument is one tree for all replicas, so those on devices each need a copy.
  template <class Program, class... Args, std::size_t... I, class... Trees>
  typename Program::Result call(int local, std::index_sequence<I...> /*positions*/, Trees&... trees) {
    Runner<B>& runner = *runners_[local];
    [[maybe_unused]] const auto reach = [&]<class Arg, std::size_t Position>(auto& tree) -> auto& {
      if constexpr (!OnReplica<Arg, MeshType>::is_shared) {
        return tree;
      } else {
        return *runner.template within_reach<std::index_sequence<Position>>(&tree);
      }
    };
    return runner.template call<Program>(reach.template operator()<Args, I>(trees)...);
  }

  /// The plan assumes that a plain argument is the same in every process. If it were not, mirrored values would differ.
  template <class... Args, class... Trees>
  void require_same_arguments([[maybe_unused]] const Trees&... trees) {
    if constexpr (may_span_processes && (OnReplica<Args, MeshType>::is_shared || ...)) {
      if (local_replicas() == replicas()) return;
      const auto digest = [&]<class Arg>([[maybe_unused]] const auto& tree) {
        if constexpr (OnReplica<Arg, MeshType>::is_shared) {
          return digest_of_tensors(tree);
        } else {
          return std::uint64_t{0};
        }
      };
      const std::uint64_t digests[] = { digest.template operator()<Args>(trees)... };
      on_each_replica([&](int /*local*/, Communicator& link) {
        if (const int position = first_disagreement(link, digests); position >= 0) {
          fail("argument ", position + 1, " of run differs between processes, and a plain argument must be the same ",
               "in all. Use strategy.replicate for the first one's value, or distribute_values for each one's own");
        }
      });
    }
  }

  [[gnu::noinline]] void on_each_replica(ReplicaJob job) {
    transport_.run([&](int local, Communicator& link) {
      const CurrentReplica current(link, std::span(MeshType::names.names).first(MeshType::names.count));
      job(local, link);
    });
  }

  LocalReplicas here() {
    return {topology_, MeshType::names, first_rank(), local_replicas(),
            [this](ReplicaJob job) { on_each_replica(job); }};
  }

  /// `f(copy, link)` on each replica.
  template <class V, class F>
  auto map(const V& value, const F& f) {
    here().require_copies(value.size(), "the value");
    return collect<typename V::value_type, V::template axes_in<MeshType>()>(
        [&](int local, Communicator& link) { return f(value[local], link); });
  }

  /// What `make` returns on each replica.
  template <class Tree, MeshAxes Axes, class F>
  Spread<Tree, Axes, MeshType> collect(const F& make) {
    auto result = Replicas::make<Spread<Tree, Axes, MeshType>>(local_replicas());
    on_each_replica([&](int local, Communicator& link) { Replicas::of(result).construct(local, make, local, link); });
    return result;
  }

  template <class Access>
  void check_mesh([[maybe_unused]] const auto& argument) const {
    if constexpr (requires { &Access::check_mesh; }) Access::check_mesh(argument, topology_);
  }

  template <class Returned, MeshAxes Axes, class... Args, class F, class... Given>
  auto with_arguments(const F& f, Given&&... given) {
    [[maybe_unused]] int position = 0;
    (OnReplica<Args, MeshType>::check(given, local_replicas(), ++position), ...);
    (check_mesh<OnReplica<Args, MeshType>>(given), ...);
    const auto job = [&](int local, Communicator& /*link*/) {
      return f(local, OnReplica<Args, MeshType>::get(given, local)...);
    };
    if constexpr (std::is_void_v<Returned>) {
      on_each_replica([&](int local, Communicator& link) { job(local, link); });
    } else {
      return collect<Evaluated<Returned>, Axes>(job);
    }
  }

  /// Gives each tensor pinned storage of its own, where the replica works.
  template <class Tree>
  void place(Tree& tree, int local) {
    const auto settle = [&]<class Leaf>(Leaf& leaf) {
      if constexpr (is_tensor<Leaf>) Buffer::settle(Internals::buffer(leaf), runners_[local]->backend().memory());
    };
    for_each_leaf(settle, tree);
  }

  template <class Tree>
  Tree placed(Tree tree, int local) {
    place(tree, local);
    return tree;
  }

  Topology topology_;
  Link transport_;
  FixedArray<Box<Runner<B>>> runners_;
};

}  // namespace weft::detail::hosting
