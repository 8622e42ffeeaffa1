// What the coordinator, the servers and the workers say to each other.
//
// A push is only staged on the servers. The coordinator commits it once it has accepted the task's result, and it
// accepts one attempt of each task. So an update counts exactly once, and all servers apply updates in one order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/threads/mailbox.hpp"

namespace weft::detail::ps {

using Clock = Mailboxes::Clock;

/// The coordinator is node 0. The servers follow, and then the workers.
struct Roles {
  static constexpr int coordinator = 0;
  int servers;
  int workers;

  int nodes() const { return 1 + servers + workers; }
  static int server_node(int server) { return 1 + server; }
  int worker_node(int worker) const { return 1 + servers + worker; }
  static int server_at(int node) { return node - 1; }
  int worker_at(int node) const { return node - 1 - servers; }

  std::string name(int node) const {
    if (node == coordinator) return "the coordinator";
    return node <= servers ? text("server ", server_at(node)) : text("worker ", worker_at(node));
  }
};

/// Each line is a request and its answers.
// clang-format off
enum class Kind : std::int32_t {
  handshake, ready, unready,                     // Coordinator to all. The answer has what is registered, or an error.
  stop, stopped,                             // Coordinator to all, with its error if it has one.
  run, returned, pushed, threw, unavailable, // Coordinator to worker.
  pull, weights,                             // Worker to server.
  stage, staged,                             // Worker to server.
  commit, committed,                         // Coordinator to server.
  read, assign, state,                       // Coordinator to server.
};
// clang-format on

struct Header {
  Kind kind;
  /// The number of the task function in `run`, of the worker in `commit` and `committed`, and else of the variables.
  std::int32_t subject = 0;
  /// The worker's attempt in `pull` and `stage`; the staleness in `committed`; and in `unavailable` the milliseconds of
  /// absence, or -1 for ever.
  std::int64_t number = 0;
  double learning_rate = -1;  ///< Of a push. Negative leaves it as it is.
};

struct Message : Header {
  int sender;
  std::string body;
};

/// The message of the exception being handled, to go inside another.
inline std::string current_cause() {
  const std::string message = message_of(std::current_exception());
  return message.starts_with("weft: ") ? message.substr(std::strlen("weft: ")) : message;
}

/// One node's end of the mailboxes.
class Port {
 public:
  Port(Mailboxes& mailboxes, Roles roles, int node) : mailboxes_(mailboxes), roles_(roles), node_(node) {}

  Mailboxes& mailboxes() const { return mailboxes_; }
  const Roles& roles() const { return roles_; }
  int node() const { return node_; }

  /// The header goes last, so that neither end need move the body.
  void send(int receiver, const Header& header, std::string body = {}) const {
    mailboxes_.send(node_, receiver, std::move(body.append(reinterpret_cast<const char*>(&header), sizeof header)));
  }

  std::optional<Message> receive(Clock::time_point deadline) {
    if (deferred_.empty()) return fetch(deadline);
    Message message = std::move(deferred_.front());
    deferred_.pop_front();
    return message;
  }

  Message receive() {
    for (;;) {
      if (std::optional<Message> message = receive(Clock::now() + std::chrono::hours(1))) return std::move(*message);
    }
  }

  /// Calls `use` with one message of these `kinds` from each of `count` nodes. Any other is kept for `receive`.
  void collect(std::initializer_list<Kind> kinds, int first, int count, FunctionRef<void(Message&)> use) {
    std::vector<bool> heard(count);
    const auto deadline = Clock::now() + mailboxes_.timeout();
    for (int missing = count; missing > 0;) {
      std::optional<Message> message = fetch(deadline);
      if (!message) return time_out(first + static_cast<int>(std::ranges::find(heard, false) - heard.begin()));
      if (std::ranges::find(kinds, message->kind) == kinds.end()) {
        deferred_.push_back(std::move(*message));
      } else {
        heard.at(message->sender - first) = true;
        --missing;
        use(*message);
      }
    }
  }

  /// Ends the job, since a node that is stuck cannot be stopped, and its memory cannot be freed.
  void time_out(int silent) const {
    mailboxes_.end_all(text(roles_.name(node_), " timed out after ", mailboxes_.timeout().count(), " ms, waiting for ",
                            roles_.name(silent), ". If that is slow and not stuck, raise the transport's timeout"));
  }

 private:
  std::optional<Message> fetch(Clock::time_point deadline) {
    std::optional<Envelope> envelope = mailboxes_.receive(node_, deadline);
    if (!envelope) return std::nullopt;
    Header header{};
    const std::size_t length = envelope->bytes.size() - sizeof header;
    std::memcpy(&header, envelope->bytes.data() + length, sizeof header);
    envelope->bytes.resize(length);
    return Message{header, envelope->sender, std::move(envelope->bytes)};
  }

  Mailboxes& mailboxes_;
  Roles roles_;
  int node_;
  std::deque<Message> deferred_;
};

}  // namespace weft::detail::ps
