// Point-to-point messages between nodes that run different jobs at their own pace, which collectives cannot express.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "weft/comm/threads/transport.hpp"

namespace weft::detail {

struct Envelope {
  int sender;
  std::string bytes;
};

/// A mailbox for each node. Messages from one node to another arrive in order. Any thread may send, and one at a time
/// may receive for a node.
class Mailboxes {
 public:
  using Clock = RunningClock;

  explicit Mailboxes(std::chrono::milliseconds timeout) : timeout_(timeout) {}
  Mailboxes(const Mailboxes&) = delete;
  Mailboxes& operator=(const Mailboxes&) = delete;
  virtual ~Mailboxes() = default;

  /// How long a node waits for a reply before it gives up.
  std::chrono::milliseconds timeout() const { return timeout_; }

  virtual bool is_local(int node) const = 0;
  /// Never waits for the receiver.
  virtual void send(int sender, int receiver, std::string bytes) = 0;
  virtual std::optional<Envelope> receive(int node, Clock::time_point deadline) = 0;
  /// Returns once every message that this process has sent will arrive without further calls.
  virtual void flush() {}
  /// Prints `reason` and ends every node. It does not return.
  virtual void end_all(const std::string& reason) { end_process(reason); }

 private:
  std::chrono::milliseconds timeout_;
};

/// The mailboxes of a transport. They are made from a number of nodes and the transport's options, and
/// `spare_nodes(taken, options)` says how many more nodes there is room for.
template <class Link>
class MailboxesOf {
  static_assert(never<Link>, "weft: a parameter server runs on Threads or on Mpi, also with the Cuda back end");
};

template <>
class MailboxesOf<Threads> final : public Mailboxes {
 public:
  MailboxesOf(int nodes, const ThreadsOptions& options)
      : Mailboxes(checked_timeout(options.timeout, "ThreadsOptions::timeout")), boxes_(nodes) {}

  static int spare_nodes(int /*taken*/, const ThreadsOptions& /*options*/) { return available_cores(); }

  bool is_local(int /*node*/) const override { return true; }

  void send(int sender, int receiver, std::string bytes) override {
    Box& box = boxes_[receiver];
    {
      const std::lock_guard lock(box.mutex);
      box.queue.push_back({sender, std::move(bytes)});
    }
    box.filled.notify_one();
  }

  std::optional<Envelope> receive(int node, Clock::time_point deadline) override {
    Box& box = boxes_[node];
    std::unique_lock lock(box.mutex);
    if (!Clock::wait_until(box.filled, lock, deadline, [&] { return !box.queue.empty(); })) return std::nullopt;
    Envelope envelope = std::move(box.queue.front());
    box.queue.pop_front();
    return envelope;
  }

 private:
  struct Box {
    std::mutex mutex;
    std::condition_variable filled;
    std::deque<Envelope> queue;
  };

  std::vector<Box> boxes_;
};

}  // namespace weft::detail
