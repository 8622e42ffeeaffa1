// The only path between ranks, in one process or several: first-in, first-out mailboxes of plain bytes. Callers hold
// the machine's lock.
#pragma once

#include <optional>

#include "sockets.hpp"

namespace weft::simulator::detail {

struct Message {
  std::string signature;  ///< What both sides must agree on.
  std::vector<std::byte> bytes;
};

struct Mailbox {
  std::string topic;
  int from;
  int to;

  auto operator<=>(const Mailbox&) const = default;
};

/// A unique name for a set of ranks, as in an `ncclUniqueId`. It starts with the address of this process, through which
/// those ranks find each other.
std::string fresh_clique();

/// `home` is the process of the rank that is to collect it.
void post(Address home, const Mailbox& mailbox, Message message);

/// Posts `message`, under `topic`, to every rank that does the same, wherever it turns out to live. The topic
/// starts with the name of a clique.
void introduce(const std::string& topic, int rank, int ranks, Message message);

/// Takes the oldest message from each of `senders`, or none while any is missing.
std::optional<std::vector<Message>> collect(const std::string& topic, const std::vector<int>& senders, int to);

}  // namespace weft::simulator::detail
