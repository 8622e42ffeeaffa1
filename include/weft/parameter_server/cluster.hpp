// The nodes of this process: runs each as the coordinator, a server or a worker, and stops them all together.
#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "weft/parameter_server/coordinator.hpp"
#include "weft/parameter_server/server.hpp"
#include "weft/parameter_server/worker_link.hpp"

namespace weft::detail::ps {

class Cluster {
 public:
  /// Each worker's thread calls `prepare(worker)` first.
  Cluster(const ParameterServerOptions& options, std::unique_ptr<Mailboxes> mailboxes, void (*prepare)(int))
      : options_(options),
        roles_{options.servers, options.workers},
        mailboxes_(std::move(mailboxes)),
        prepare_(prepare),
        generations_(options.workers) {
    registry_.description = text(roles_.servers, " servers");
    for (int server = 0; server < roles_.servers; ++server) {
      if (mailboxes_->is_local(Roles::server_node(server))) servers_.emplace(server, server);
    }
  }

  const Roles& roles() const { return roles_; }
  bool coordinates() const { return mailboxes_->is_local(Roles::coordinator); }

  std::shared_ptr<const Partition> add_variables(const char* type, std::vector<LeafInfo> leaves,
                                                 const Buffers& initial) {
    describe(type);
    const auto partition =
        std::make_shared<const Partition>(std::move(leaves), static_cast<int>(initial.planes.size()), roles_.servers);
    for (auto& [index, server] : servers_) server.add(partition, initial);
    return registry_.variables.emplace_back(partition);
  }

  std::shared_ptr<const TaskFunction> add_task(const char* type, TaskFunction function) {
    describe(type);
    return registry_.tasks.emplace_back(std::make_shared<const TaskFunction>(std::move(function)));
  }

  void run(FunctionRef<void(Coordinator&)> program) {
    if (running_.exchange(true)) fail("a strategy has one coordinator, and this one's is already at work");
    const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> reset(
        &running_, [](std::atomic<bool>* running) { *running = false; });
    std::vector<std::thread> threads;
    for (int node = 1; node < roles_.nodes(); ++node) {
      if (!mailboxes_->is_local(node)) continue;
      if (coordinates()) {
        or_end_job(node, [&] { threads.emplace_back([this, node] { serve(node); }); });
      } else if (const std::string error = serve(node); !error.empty()) {
        fail(error);
      }
    }
    if (!coordinates()) return;
    const std::exception_ptr failure = run_coordinator(program);
    for (std::thread& thread : threads) thread.join();
    if (failure) std::rethrow_exception(failure);
  }

 private:
  void describe(const char* type) {
    if (running_) fail("variables and tasks are made before `coordinate`, so that every process has them");
    registry_.description += text(" ", type);
  }

  std::exception_ptr run_coordinator(FunctionRef<void(Coordinator&)> program) {
    Port port(*mailboxes_, roles_, Roles::coordinator);
    std::exception_ptr failure;
    std::string error;
    try {
      handshake(port);
      Coordinator coordinator(port, registry_, options_);
      program(coordinator);
      coordinator.join();
    } catch (...) {
      failure = std::current_exception();
      error = text("the coordinator stopped: ", current_cause());
    }
    // Workers stop before servers, since a worker that timed out may still be running a task that needs them.
    const auto stop = [&](int first, int count) {
      for (int node = first; node < first + count; ++node) port.send(node, {Kind::stop}, error);
      port.collect({Kind::stopped}, first, count, [](Message& /*answer*/) {});
    };
    stop(roles_.worker_node(0), roles_.workers);
    stop(Roles::server_node(0), roles_.servers);
    mailboxes_->flush();
    return failure;
  }

  /// Throws unless every node has started, and has registered the same variables and tasks.
  void handshake(Port& port) const {
    for (int node = 1; node < roles_.nodes(); ++node) port.send(node, {Kind::handshake});
    std::string fault;
    port.collect({Kind::ready, Kind::unready}, 1, roles_.nodes() - 1, [&](Message& answer) {
      const std::string name = roles_.name(answer.sender);
      if (answer.kind == Kind::unready) {
        fault = text(name, " could not start: ", answer.body);
      } else if (answer.body != registry_.description) {
        fault = text(name, " and the coordinator differ in their servers, variables or tasks. Every process must make ",
                     "the same, in the same order");
      }
    });
    if (!fault.empty()) fail(fault);
  }

  /// Returns the coordinator's error, if it had one.
  std::string serve(int node) {
    Port port(*mailboxes_, roles_, node);
    std::string error;
    or_end_job(node, [&] {
      if (const int worker = roles_.worker_at(node); worker >= 0) {
        WorkerLink link(port, registry_, generations_[worker]);
        error = message_loop(port, [&] { prepare_(worker); }, [&](Message& order) { link.run(order); });
      } else {
        Server& server = servers_.at(Roles::server_at(node));
        error = message_loop(port, [&] { server.forget_attempts(); }, [&](Message& ask) { server.answer(port, ask); });
      }
    });
    return error;
  }

  /// Answers the handshake, and then each message until the coordinator says to stop. Returns the coordinator's error,
  /// if it had one.
  std::string message_loop(Port& port, FunctionRef<void()> prepare, FunctionRef<void(Message&)> answer) {
    port.collect({Kind::handshake}, Roles::coordinator, 1, [](Message& /*request*/) {});
    try {
      prepare();
      port.send(Roles::coordinator, {Kind::ready}, registry_.description);
    } catch (...) {
      port.send(Roles::coordinator, {Kind::unready}, current_cause());
    }
    Message message = port.receive();
    for (; message.kind != Kind::stop; message = port.receive()) answer(message);
    port.send(Roles::coordinator, {Kind::stopped});
    mailboxes_->flush();
    return std::move(message.body);
  }

  /// Ends the whole job if `work` throws, since the other nodes would wait for this one for ever.
  void or_end_job(int node, FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      mailboxes_->end_all(text(roles_.name(node), " failed, so the job ends: ", current_cause()));
    }
  }

  ParameterServerOptions options_;
  Roles roles_;
  std::unique_ptr<Mailboxes> mailboxes_;
  void (*prepare_)(int);
  Registry registry_;
  std::map<int, Server> servers_;  ///< Those of this process.
  std::vector<int> generations_;
  std::atomic<bool> running_ = false;
};

}  // namespace weft::detail::ps
