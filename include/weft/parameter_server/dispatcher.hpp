// Runs the `Scheduler` on a thread of its own, and lets the user's threads wait for it.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "weft/parameter_server/scheduler.hpp"

namespace weft::detail::ps {

class Dispatcher {
 public:
  Dispatcher(Port& port, const ParameterServerOptions& options)
      : port_(port), scheduler_(port, options), thread_([this] { listen(); }) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  /// Every future is settled when this returns.
  ~Dispatcher() {
    std::unique_lock lock(mutex_);
    scheduler_.halt("an exception ended the coordinator");
    changed_.wait(lock, [&] { return scheduler_.is_idle(); });
    port_.send(Roles::coordinator, {Kind::stop});
    lock.unlock();
    thread_.join();
  }

  std::shared_ptr<const Outcome> schedule(int function, std::string arguments) {
    const auto lock = when([&] { return scheduler_.has_room(); });
    std::shared_ptr<const Outcome> outcome = scheduler_.add(function, std::move(arguments));
    if (scheduler_.has_error()) changed_.notify_all();
    return outcome;
  }

  void join() {
    when([&] { return scheduler_.is_idle(); });
  }

  bool done() {
    const auto lock = when([] { return true; });
    return scheduler_.is_idle();
  }

  TaskCounts counts() const {
    const std::lock_guard lock(mutex_);
    return scheduler_.counts();
  }

  /// Sends each server its body, and returns their answers. No commit comes between the requests, so all servers
  /// answer after the same updates.
  std::vector<std::string> ask_servers(const Header& request, std::vector<std::string> bodies) {
    const std::lock_guard one_at_a_time(asking_);
    std::unique_lock lock(mutex_);
    const int servers = port_.roles().servers;
    for (int server = 0; server < servers; ++server) {
      port_.send(Roles::server_node(server), request, std::move(bodies[server]));
    }
    for (int server = 0; server < servers; ++server) {
      const auto deadline = Clock::now() + port_.mailboxes().timeout();
      if (!Clock::wait_until(changed_, lock, deadline, [&] { return answers_.contains(server); })) {
        port_.time_out(Roles::server_node(server));
      }
      bodies[server] = std::move(answers_.extract(server).mapped());
    }
    return bodies;
  }

 private:
  /// Waits until `ready`. If there is an error, it waits instead until nothing is in flight, and throws that.
  std::unique_lock<std::mutex> when(FunctionRef<bool()> ready) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return scheduler_.has_error() ? scheduler_.is_idle() : ready(); });
    if (scheduler_.has_error()) fail(scheduler_.take_error());
    return lock;
  }

  void listen() try {
    for (auto deadline = Clock::now();; changed_.notify_all()) {
      std::optional<Message> message = port_.receive(deadline);
      const std::lock_guard lock(mutex_);
      if (message && message->kind == Kind::stop) return;
      if (message && message->kind == Kind::state) {
        answers_[Roles::server_at(message->sender)] = std::move(message->body);
      } else if (message) {
        scheduler_.handle(*message);
      }
      deadline = scheduler_.check_deadlines();
    }
  } catch (...) {
    port_.mailboxes().end_all(text("the coordinator failed: ", current_cause()));
  }

  Port& port_;
  std::mutex asking_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Scheduler scheduler_;
  std::map<int, std::string> answers_;  ///< By server.
  std::thread thread_;
};

}  // namespace weft::detail::ps
