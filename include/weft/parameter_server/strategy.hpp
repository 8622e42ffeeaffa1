// `ParameterServerStrategy`: variables on servers, and workers that update them without waiting for each other.
#pragma once

#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "weft/parameter_server/cluster.hpp"
#include "weft/parameter_server/worker.hpp"

namespace weft {
namespace detail::ps {

template <class F>
concept NamesItsParameters = std::is_pointer_v<F> || requires { &F::operator(); };

}  // namespace detail::ps

/// Every process makes the same variables and tasks, in the same order, and then calls `coordinate`. `B` runs the
/// workers' steps; servers work on the host.
template <Backend B, Transport Link>
class ParameterServerStrategy {
 public:
  explicit ParameterServerStrategy(const ParameterServerOptions& options = {},
                                   const typename Link::Options& transport = {})
      : cluster_(cluster_for(options, transport)) {}

  int servers() const { return cluster_.roles().servers; }
  int workers() const { return cluster_.roles().workers; }
  /// Whether this is the process in which `coordinate` calls its function.
  bool is_coordinator() const { return cluster_.coordinates(); }

  /// Gives each server an equal share of the bytes of a model and of its optimizer's state.
  template <class Model, template <class> class Optimizer>
  ServerVariables<Model, Optimizer<Model>> variables(const Model& model, const Optimizer<Model>& optimizer) {
    static_assert(detail::leaf_count<Model> > 0, "weft: variables need at least one tensor");
    static_assert(detail::OptimizerRoles<Optimizer>::template check_splittable<Model>());
    return {cluster_.add_variables(typeid(Optimizer<Model>).name(), detail::ps::leaf_infos_of<Optimizer>(model),
                                   detail::ps::buffers_of(model, optimizer))};
  }

  /// Registers a function of a `Worker<B>&` and of any arguments, whose types it must name. Arguments and result are
  /// trees of tensors, arrays, numbers and strings. Workers in one process call it at once.
  template <class F>
  auto task(F function) {
    static_assert(detail::ps::NamesItsParameters<F>,
                  "weft: a task function names the types of its parameters, of which the first is Worker<Backend>&");
    using Signature = decltype(std::function{function});
    return add_task(std::move(function), static_cast<Signature*>(nullptr));
  }

  /// The value `make(const WorkerPlace&)` for each worker.
  template <class F>
  auto per_worker(F make) const {
    using T = std::invoke_result_t<const F&, const WorkerPlace&>;
    return PerWorker<T>{std::make_shared<const std::function<T(const WorkerPlace&)>>(std::move(make))};
  }

  /// Deals `examples` to the workers. Each reads its own for ever, in an order that `shuffle` fixes and that is new in
  /// each pass. It refers to `examples`, unless that is a temporary, which it keeps.
  template <class Batch, ExampleSet Examples>
  PerWorkerDataset<Batch> per_worker_dataset(Examples&& examples, const Key& shuffle) const {
    const Index size = detail::example_count(examples);
    if (size < workers()) detail::fail(workers(), " workers need an example each, but there are ", size);
    const auto held = std::make_shared<const std::tuple<Examples>>(std::forward<Examples>(examples));
    const auto put = [held](Batch& batch, Index row, Index index) {
      const auto lock = detail::lock_for_reading<Examples>();
      detail::Batcher<Batch>::put(batch, row, std::as_const(std::get<0>(*held))[index]);
    };
    return per_worker([size, key = shuffle.bits.item(), put](const WorkerPlace& place) {
      return EndlessBatches<Batch>({size, key, place}, put);
    });
  }

  /// Calls `program(Coordinator&)` in the coordinator's process, and then waits for its tasks. Until then the other
  /// processes are servers and workers. If it throws in one, it throws in all. The variables outlast it.
  void coordinate(FunctionRef<void(Coordinator&)> program) { cluster_.run(program); }

 private:
  static detail::ps::Cluster cluster_for(const ParameterServerOptions& given, const typename Link::Options& transport) {
    using Mailboxes = detail::MailboxesOf<Link>;
    const ParameterServerOptions options =
        detail::ps::checked(given, [&](int taken) { return Mailboxes::spare_nodes(taken, transport); });
    const detail::ps::Roles roles{options.servers, options.workers};
    return {options, std::make_unique<Mailboxes>(roles.nodes(), transport), prepare_worker};
  }

  static void prepare_worker([[maybe_unused]] int worker) {
    if constexpr (requires { B::take_device(0); }) B::take_device(worker);
  }

  template <class F, class Returned, class... Parameters>
  auto add_task(F function, std::function<Returned(Worker<B>&, Parameters...)>* /*signature*/) {
    using Result = std::conditional_t<std::is_void_v<Returned>, void, detail::Evaluated<Returned>>;
    using Arguments = std::tuple<std::remove_cvref_t<Parameters>...>;
    const auto erased = [f = std::move(function)](detail::ps::WorkerLink& link, std::string bytes) {
      Worker<B> worker(link);
      const auto call = [&](auto&&... args) -> Result { return f(worker, std::move(args)...); };
      if constexpr (std::is_void_v<Result>) {
        std::apply(call, detail::tree_from_bytes<Arguments>(std::move(bytes)));
        return std::string();
      } else {
        return detail::tree_to_bytes(std::apply(call, detail::tree_from_bytes<Arguments>(std::move(bytes))));
      }
    };
    return Task<Result, std::remove_cvref_t<Parameters>...>{cluster_.add_task(typeid(F).name(), erased)};
  }

  detail::ps::Cluster cluster_;
};

}  // namespace weft
