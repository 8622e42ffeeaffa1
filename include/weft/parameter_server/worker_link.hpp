// A worker's side of the protocol: runs the tasks that it is sent, and pulls and pushes for them.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "weft/parameter_server/protocol.hpp"
#include "weft/parameter_server/registry.hpp"

namespace weft {

/// Which worker a per-worker value is being made for.
struct WorkerPlace {
  int index;
  int workers;
  int generation;  ///< How many times this worker has lost its values before.
};

/// A task throws this to give itself back. Its worker leaves for good, or until `absence` has passed.
class WorkerUnavailable : public Error {
 public:
  explicit WorkerUnavailable(const std::string& reason, std::optional<std::chrono::milliseconds> absence = std::nullopt)
      : Error("weft: " + reason), absence_(absence) {}

  std::optional<std::chrono::milliseconds> absence() const { return absence_; }

 private:
  std::optional<std::chrono::milliseconds> absence_;
};

namespace detail::ps {

class WorkerLink {
 public:
  WorkerLink(Port& port, const Registry& registry, int& generation)
      : port_(port), registry_(registry), generation_(generation) {}
  WorkerLink(const WorkerLink&) = delete;
  WorkerLink& operator=(const WorkerLink&) = delete;
  ~WorkerLink() { lose_values(); }

  WorkerPlace place() const { return {port_.roles().worker_at(port_.node()), port_.roles().workers, generation_}; }

  void run(Message& order) {
    ++attempt_;
    pushed_.clear();
    try {
      std::string result = (*registry_.tasks.at(order.subject))(*this, std::move(order.body));
      port_.send(order.sender, {pushed_.empty() ? Kind::returned : Kind::pushed}, std::move(result));
    } catch (const WorkerUnavailable& notice) {
      lose_values();
      const std::int64_t absence = notice.absence() ? std::max<std::int64_t>(notice.absence()->count(), 0) : -1;
      port_.send(order.sender, {Kind::unavailable, 0, absence}, current_cause());
    } catch (...) {
      port_.send(order.sender, {Kind::threw}, current_cause());
    }
  }

  /// This worker's value for `key`, which is null at first.
  std::shared_ptr<void>& value_for(std::shared_ptr<const void> key) {
    if (!key) fail("a task used variables or a per-worker value that no strategy has made");
    return values_[std::move(key)];
  }

  void pull(const std::shared_ptr<const Partition>& variables, std::span<Buffer* const> leaves) {
    const int number = registry_.number_of(variables);
    std::vector<std::string> shares(port_.roles().servers);
    ask_servers({Kind::pull, number, attempt_}, Kind::weights, shares);
    for (int server = 0; server < std::ssize(shares); ++server) variables->take_share(server, leaves, shares[server]);
  }

  void push(const std::shared_ptr<const Partition>& variables, std::span<Buffer* const> gradients,
            std::optional<float> learning_rate) {
    const int number = registry_.number_of(variables);
    if (pushed_.contains(number)) fail("a task can push to the same variables only once. Add the gradients up first");
    if (learning_rate && !(std::isfinite(*learning_rate) && *learning_rate >= 0)) {
      fail("a learning rate must be finite and not negative, and is ", std::to_string(*learning_rate));
    }
    std::vector<std::string> shares(port_.roles().servers);
    for (int server = 0; server < std::ssize(shares); ++server) {
      shares[server].reserve(variables->bytes(server) + sizeof(Header));
      variables->append_share(server, gradients, shares[server]);
    }
    ask_servers({Kind::stage, number, attempt_, learning_rate.value_or(-1)}, Kind::staged, shares);
    pushed_.insert(number);
  }

 private:
  /// Sends each server its body, and replaces that by its answer. Copies to and from a device can throw, so callers
  /// make them before or after this: an exception in between would leave answers unread.
  void ask_servers(const Header& request, Kind answer, std::vector<std::string>& bodies) {
    const int servers = port_.roles().servers;
    for (int server = 0; server < servers; ++server) {
      port_.send(Roles::server_node(server), request, std::move(bodies[server]));
    }
    port_.collect({answer}, Roles::server_node(0), servers,
                  [&](Message& reply) { bodies[Roles::server_at(reply.sender)] = std::move(reply.body); });
  }

  void lose_values() {
    values_.clear();
    ++generation_;
  }

  Port& port_;
  const Registry& registry_;
  int& generation_;
  std::int64_t attempt_ = 0;
  std::set<int> pushed_;
  std::map<std::shared_ptr<const void>, std::shared_ptr<void>> values_;
};

}  // namespace detail::ps
}  // namespace weft
