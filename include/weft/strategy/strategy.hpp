// `Strategy`: runs functions on replicas. It is assembled from a back end, a transport and a mesh.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/collectives/host_collectives.hpp"
#include "weft/collectives/variables.hpp"
#include "weft/gather/concatenation.hpp"
#include "weft/gather/gather.hpp"
#include "weft/gather/mesh_reduce.hpp"
#include "weft/gather/padding.hpp"
#include "weft/gather/reduce_rows.hpp"
#include "weft/replicas/arguments.hpp"
#include "weft/replicas/varying_parts.hpp"
#include "weft/strategy/batches.hpp"
#include "weft/strategy/replica_host.hpp"
#include "weft/tensor/device.hpp"

namespace weft {
namespace detail {

/// The named axes of a mesh, or else "data".
template <class MeshType, Name... Axes>
constexpr MeshAxes data_axes() {
  if constexpr (sizeof...(Axes) == 0) {
    return MeshType::template axes<"data">;
  } else {
    return MeshType::template axes<Axes...>;
  }
}

}  // namespace detail

/// The base gives `topology()`, `replicas()`, `local_replicas()`, `first_rank()`, `synchronize()` and
/// `wait_for_processes()`.
template <Backend B, Transport Link, class MeshOfReplicas = Mesh<Axis<"data">>>
class Strategy : public detail::hosting::ReplicaHost<B, Link, MeshOfReplicas> {
 public:
  using MeshType = MeshOfReplicas;

  /// `options` go to the transport.
  template <class... Options>
  explicit Strategy(int replicas, Options&&... options)
      : detail::hosting::ReplicaHost<B, Link, MeshType>(replicas, std::forward<Options>(options)...) {}

  /// As many replicas as the mesh fixes, or else as the transport has: every MPI process, say.
  template <class... Options>
    requires(!std::is_integral_v<Options> && ...)
  explicit Strategy(const Options&... options) : Strategy(default_replicas(options...), options...) {}

  /// A copy of the first process's `tree` on every replica, in pinned storage of its own. Each leaf of a temporary is
  /// freed once the replicas have it, so that there is no further whole copy.
  template <class Tree>
  Mirrored<detail::Evaluated<Tree>> replicate(Tree tree) {
    auto result = detail::Replicas::make<Mirrored<detail::Evaluated<Tree>>>(this->local_replicas());
    auto& copies = detail::Replicas::of(result);
    {
      detail::Evaluated<Tree> first = std::move(tree);
      detail::take_first_process_value(*this, first);
      for (int local = 0; local < copies.size(); ++local) copies.construct(local, [&] { return first; });
    }
    this->on_each_replica([&](int local, Communicator& /*link*/) { this->place(copies[local], local); });
    return result;
  }

  /// The tree `make(rank)` on each replica.
  template <class F>
  auto distribute_values(const F& make) {
    using Tree = detail::Evaluated<std::invoke_result_t<const F&, int>>;
    return this->template collect<Tree, MeshType::all>(
        [&](int local, Communicator& link) { return this->template placed<Tree>(make(link.rank()), local); });
  }

  /// One pass over `examples`, as batches that differ along the named mesh axes: by default "data". Each member of
  /// `Batch` stacks the example's member of that name, and `valid` marks the real rows. `examples` is an `ExampleSet`
  /// or an `ExampleSource` that is the same in every process, or a `ShardedSource`. Every process must call this.
  template <class Batch, Name... Axes, class Examples>
  auto distribute(Examples&& examples, const BatchOptions& options = {})
      -> Batches<Strategy, Batch, Examples, detail::data_axes<MeshType, Axes...>()> {
    if constexpr (ExampleSet<Examples>) {  // Named this early, `put` reports a misfit next to the caller's line.
      using Example = std::remove_cvref_t<decltype(std::as_const(examples)[Index{0}])>;
      static_cast<void>(&detail::Batcher<Batch>::template put<Example>);
    }
    return {*this, std::forward<Examples>(examples), options};
  }

  /// Runs a compiled function on every replica. Each gets its own copy of a `Varying` argument and shares the others,
  /// which must be equal in all processes. The result is `Mirrored` or `Varying`, as the plan shows it to be. A bad
  /// index or a mismatch changes no argument.
  template <class F, class Default, class... Args>
  auto run(Compiled<F, Default> /*step*/, Args&&... args) {
    if constexpr (detail::check_call<F, typename detail::OnReplica<Args, MeshType>::Compiled...>()) {
      using Program = ProgramOf<F, Args...>;
      if constexpr (detail::check_trace<Program>()) {
        return run_program<Program, Args...>(detail::tree_of<Args>(args)...);
      } else if constexpr (!std::is_void_v<typename Program::Returned>) {
        return detail::Replicas::make<Mirrored<typename Program::Result>>();  // Spares the caller further errors.
      }
    }
  }

  /// Runs any other function on every replica. It may call collectives, and write to `PerReplica` arguments.
  template <class F, class... Args>
    requires(!detail::is_compiled<F>)
  auto run(const F& function, Args&&... args) {
    if constexpr (detail::check_host_call<F, typename detail::OnReplica<Args, MeshType>::Host...>()) {
      using Returned = std::invoke_result_t<const F&, typename detail::OnReplica<Args, MeshType>::Host&...>;
      const auto apply = [&](int /*local*/, typename detail::OnReplica<Args, MeshType>::Host&... trees) {
        return function(trees...);
      };
      return this->template with_arguments<Returned, MeshType::all, Args...>(apply, args...);
    }
  }

  /// Combines the replicas' copies along the named mesh axes, or along all, and leaves each replica the result.
  template <class How, Name... Axes, class Tree, Name... Own>
  auto all_reduce(const Varying<Tree, Own...>& value) {
    constexpr MeshAxes named = MeshType::template axes<Axes...>;
    constexpr MeshAxes varying = Varying<Tree, Own...>::template axes_in<MeshType>();
    static_assert(!How::counts_copies || (named & ~varying) == 0,
                  "weft: this would count one value once per replica: it does not vary along that mesh axis");
    detail::OnReplica<decltype(value), MeshType>::check(value, this->local_replicas(), 1);
    constexpr MeshAxes remaining = varying & ~named;
    return this->template collect<Tree, remaining>([&](int local, Communicator& link) {
      Tree tree = value[local];
      detail::all_reduce_in_place<How>(tree, link, named & varying);
      return tree;
    });
  }

  /// Combines the copies that differ into one tree on the host.
  template <class How, class Tree, Name... Own>
  Tree reduce(const Varying<Tree, Own...>& value) {
    if constexpr (Varying<Tree, Own...>::is_per_replica) {
      return to(host, *all_reduce<How>(value));
    } else {
      return to(host, *all_reduce<How, Own...>(value));
    }
  }

  /// Combines every leaf along one of its axes too. `Mean` divides by the number of real rows on all replicas. With no
  /// such row it gives 0, and the others give their identity: 0, 1, the largest or lowest value, false, true.
  template <class How, class Tree, Name... Own>
  NamedArrays reduce(const Varying<Tree, Own...>& value, const ReduceOptions& options) {
    return detail::reduce_rows<How>(this->here(), value, options);
  }

  /// Concatenates each leaf of the copies that differ, in rank order, on the host. A scalar counts as one row.
  template <class Tree, Name... Own>
  NamedArrays gather(const Varying<Tree, Own...>& value, const GatherOptions& options = {}) {
    return detail::Gather<>(this->here(), value, options).whole();
  }

  /// Calls `consume(const NamedArrays&)` with successive rows of what `gather` would return, on the calling thread.
  /// It must leave `value` as it is.
  template <class F, class Tree, Name... Own>
  void gather_in_pieces(const Varying<Tree, Own...>& value, F&& consume, const GatherOptions& options = {}) {
    detail::Gather<>(this->here(), value, options).in_pieces([&](const NamedArrays& piece) { consume(piece); });
  }

  /// Calls `step(batch)` for each of `batches`, which `distribute` made, and gathers what it returns: a row for each
  /// row of the batch. The result has each example once, in the order of the dataset.
  template <class Pass, class F>
  NamedArrays gather_for_metrics(Pass&& batches, F&& step, const MetricsGatherOptions& options = {}) {
    return detail::gather_pass(this->here(), batches, step, options);
  }

  /// `function(trees)`, for a `std::vector` of the copies that differ, in rank order and on the host. Each process
  /// calls it once. The trees may hold strings, and differ in their lengths, keys and shapes.
  template <class F, class Tree, Name... Own>
  auto mesh_reduce(const Varying<Tree, Own...>& value, F&& function) {
    return function(detail::trees_of_shards(this->here(), value));
  }

  /// `value` with each `Array` as long, on one axis, as it is on any replica.
  template <class Tree, Name... Own>
  auto pad_across_replicas(const Varying<Tree, Own...>& value, const PadOptions& options = {}) {
    return this->map(value, [&](const Tree& tree, Communicator& link) {
      return detail::padded_across(tree, link, MeshType::all, options);
    });
  }

  /// A tree of `SyncOnRead` variables or metrics that starts as `initial` and then differs along the named mesh axes:
  /// by default "data".
  template <Name... Axes, class Tree>
  auto local_variable(const Tree& initial) {
    constexpr MeshAxes axes = detail::data_axes<MeshType, Axes...>();
    return detail::with_first_process_value(*this, to(host, initial), [&](const Tree& whole) {
      return this->template collect<Tree, axes>(
          [&](int local, Communicator& link) { return this->placed(detail::share_of(whole, link, axes), local); });
    });
  }

  /// A tree of variables or metrics on the host, each aggregated in its own way. This is what a checkpoint should hold.
  template <class Tree, Name... Own>
  Tree read(const Varying<Tree, Own...>& variables) {
    constexpr MeshAxes axes = Varying<Tree, Own...>::template axes_in<MeshType>();
    return this->map(variables,
                     [](const Tree& tree, Communicator& link) { return detail::read_variables<axes>(tree, link); })[0];
  }

  /// Sets the variables so that `read` gives the first process's `whole`.
  template <class Tree, Name... Own>
  void assign(Varying<Tree, Own...>& variables, const std::type_identity_t<Tree>& whole) {
    this->here().require_copies(variables.size(), "the variable");
    detail::with_first_process_value(*this, to(host, whole), [&](const Tree& source) {
      this->on_each_replica([&](int local, Communicator& link) {
        const MeshAxes axes = variables.template axes_in<MeshType>();
        detail::overwrite(detail::Replicas::of(variables)[local], detail::share_of(source, link, axes));
      });
    });
  }

  /// Sets the variables to zero, which for a metric means that it has seen nothing.
  template <class Tree, Name... Own>
  void reset(Varying<Tree, Own...>& variables) {
    assign(variables, zeros_like(Tree{}));
  }

  /// The plan that `run(step, args...)` would use.
  template <class F, class Default, class... Args>
  [[nodiscard]] static constexpr Explanation explain(Compiled<F, Default> /*step*/, Args&&... /*args*/) {
    return Explanation(detail::view_of<ProgramOf<F, Args...>>());
  }
  /// The same for arguments of these types, as in `explain<Model&, const Batch&>(step)`. None has to exist.
  template <class First, class... Rest, class F, class Default>
  [[nodiscard]] static constexpr Explanation explain(Compiled<F, Default> /*step*/) {
    return Explanation(detail::view_of<ProgramOf<F, First, Rest...>>());
  }

 private:
  template <class, class, class, MeshAxes>
  friend class Batches;

  template <class F, class... Args>
  using ProgramOf =
      detail::Function<detail::target_of<B>, F, MeshType, typename detail::OnReplica<Args, MeshType>::Compiled...>;

  template <class Program, class... Args, class... Given>
  auto run_program(Given&&... given) {
    constexpr MeshAxes varying = detail::checked_plan<Program>().results_vary;
    this->template require_same_arguments<Args...>(given...);
    return this->template with_arguments<typename Program::Returned, varying, Args...>(
        [&](int local, auto&... trees) {
          return this->template call<Program, Args...>(local, std::index_sequence_for<Args...>{}, trees...);
        },
        given...);
  }

  template <class... Options>
  static int default_replicas(const Options&... options) {
    if constexpr (MeshType::open) {
      return Link::available_replicas(options...);
    } else {
      return MeshType::fixed;
    }
  }
};

}  // namespace weft
