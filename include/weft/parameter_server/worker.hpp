// `Worker`: what a task function can do.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>

#include "weft/parameter_server/per_worker.hpp"
#include "weft/parameter_server/variables.hpp"
#include "weft/tensor/device.hpp"

namespace weft {

/// The references that it returns last until the same call is made again, or the task ends.
template <Backend B>
class Worker {
 public:
  explicit Worker(detail::ps::WorkerLink& link) : link_(link) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  int index() const { return link_.place().index; }

  /// The weights as they are now, in the back end's memory.
  template <class Model, class Optimizer>
  const Model& pull(const ServerVariables<Model, Optimizer>& variables) {
    Model& model = kept<Model>(variables.partition, [] { return Model{}; });
    detail::make_overwritable(model, runner().backend().memory());
    link_.pull(variables.partition, detail::ps::buffers_of(model));
    return model;
  }

  /// Has the servers' optimizer take a step, if and when this task completes. It keeps a `learning_rate` that is given.
  template <class Model, class Optimizer>
  void push(const ServerVariables<Model, Optimizer>& variables, const std::type_identity_t<Model>& gradients,
            std::optional<float> learning_rate = std::nullopt) {
    link_.push(variables.partition, detail::ps::buffers_of(gradients), learning_rate);
  }

  /// Runs a compiled function on the back end, to which it copies any argument that is elsewhere. It can update none.
  template <class F, class Default, class... Args>
  auto run(Compiled<F, Default> /*step*/, const Args&... args) {
    return Compiled<F, B>{}(to(Device(runner().backend().memory()), args)...);
  }

  template <class T>
  T& local(const PerWorker<T>& value) {
    return kept<T>(value.make, [&] { return (*value.make)(link_.place()); });
  }

  template <class Batch>
  const Batch& next(const PerWorkerDataset<Batch>& dataset) {
    return local(dataset).next(runner());
  }

 private:
  static detail::Runner<B>& runner() { return detail::runner_of_this_thread<B>(); }

  template <class T, class Make>
  T& kept(std::shared_ptr<const void> key, const Make& make) {
    std::shared_ptr<void>& value = link_.value_for(std::move(key));
    if (!value) value = std::make_shared<T>(make());
    return *static_cast<T*>(value.get());
  }

  detail::ps::WorkerLink& link_;
};

}  // namespace weft
