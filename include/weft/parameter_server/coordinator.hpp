// `Coordinator`: hands tasks to whichever worker is free, and reads and sets the variables.
#pragma once

#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "weft/parameter_server/dispatcher.hpp"
#include "weft/parameter_server/task.hpp"
#include "weft/parameter_server/variables.hpp"

namespace weft {

/// Any thread but a worker's may call it. After a task's error, the next `schedule`, `join` or `done` waits until
/// nothing is in flight, and throws that error. What was queued is cancelled, and the coordinator can be used again.
class Coordinator {
 public:
  Coordinator(detail::ps::Port& port, const detail::ps::Registry& registry, const ParameterServerOptions& options)
      : registry_(registry), servers_(options.servers), dispatcher_(port, options) {}

  /// Queues a call of `task` with copies of `args`. It blocks only while the queue is full.
  template <class Result, class... Args>
  Future<Result> schedule(const Task<Result, Args...>& task, const std::type_identity_t<Args>&... args) {
    const int function = registry_.number_of(task.function);
    return Future<Result>(dispatcher_.schedule(function, detail::tree_to_bytes(std::tuple<Args...>(args...))));
  }

  /// Waits for every task.
  void join() { dispatcher_.join(); }
  /// Whether `join` would return at once.
  bool done() { return dispatcher_.done(); }

  template <class Result>
  Result fetch(const Future<Result>& future) const {
    return future.fetch();
  }
  template <class Result>
    requires(!std::is_void_v<Result>)
  std::vector<Result> fetch(const std::vector<Future<Result>>& futures) const {
    std::vector<Result> results;
    results.reserve(futures.size());
    for (const Future<Result>& future : futures) results.push_back(future.fetch());
    return results;
  }

  TaskCounts counts() const { return dispatcher_.counts(); }

  /// The model and its optimizer, on the host. Tasks may be running: every part has had the same updates.
  template <class Model, class Optimizer>
  ServerState<Model, Optimizer> read(const ServerVariables<Model, Optimizer>& variables) {
    ServerState<Model, Optimizer> state{};
    detail::make_overwritable(state, detail::host_memory);
    read_into(variables.partition, detail::ps::buffers_of(state.model, state.optimizer));
    return state;
  }

  /// Replaces both, on all servers between the same two updates.
  template <class Model, class Optimizer>
  void assign(const ServerVariables<Model, Optimizer>& variables, const ServerState<Model, Optimizer>& state) {
    assign_from(variables.partition, detail::ps::buffers_of(state.model, state.optimizer));
  }

 private:
  using Handle = std::shared_ptr<const detail::ps::Partition>;

  void read_into(const Handle& variables, const detail::ps::Buffers& buffers) {
    const std::vector<std::string> states = dispatcher_.ask_servers(
        {detail::ps::Kind::read, registry_.number_of(variables)}, std::vector<std::string>(servers_));
    for (int server = 0; server < servers_; ++server) variables->take_state(server, buffers, states[server]);
  }

  void assign_from(const Handle& variables, const detail::ps::Buffers& buffers) {
    const int number = registry_.number_of(variables);
    std::vector<std::string> states(servers_);
    for (int server = 0; server < servers_; ++server) states[server] = variables->state_for(server, buffers);
    dispatcher_.ask_servers({detail::ps::Kind::assign, number}, std::move(states));
  }

  const detail::ps::Registry& registry_;
  int servers_;
  detail::ps::Dispatcher dispatcher_;
};

}  // namespace weft
