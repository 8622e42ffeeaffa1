// The mailboxes of this process, and the bootstrap of the cliques that it has made. Ranks that do not yet know each
// other's address send an introduction here, which is forwarded to all the others.
#include "rendezvous.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "machine.hpp"

namespace weft::simulator::detail {
namespace {

using Mail = std::map<Mailbox, std::deque<Message>>;
using Introductions = std::map<std::string, std::vector<Packet>>;

// An introduction has no single receiver, so its `to` holds minus the number of ranks.
bool is_introduction(const Packet& packet) { return packet.to < 0; }

void deliver(const Mailbox& mailbox, Message message) {
  global<Mail>()[mailbox].push_back(std::move(message));
  machine().changed.notify_all();
}

void pass_on(const Packet& packet, const Packet& to) {
  post(to.sender, {packet.topic, packet.from, to.from}, {packet.signature, packet.bytes});
}

void receive(Packet packet) {
  if (!is_introduction(packet)) {
    return deliver({packet.topic, packet.from, packet.to}, {packet.signature, std::move(packet.bytes)});
  }
  std::vector<Packet>& earlier = global<Introductions>()[packet.topic];
  pass_on(packet, packet);
  for (const Packet& other : earlier) {
    pass_on(packet, other);
    pass_on(other, packet);
  }
  earlier.push_back(packet);
  if (std::ssize(earlier) == -packet.to) global<Introductions>().erase(packet.topic);
}

void dispatch(Address address, Packet packet) {
  address == own_address() ? receive(std::move(packet)) : send_packet(address, packet);
}

}  // namespace

std::string fresh_clique() {
  static int made = 0;
  start_listening(receive);
  return text(own_address(), " clique ", ++made);
}

void post(Address home, const Mailbox& mailbox, Message message) {
  if (home == own_address()) return deliver(mailbox, std::move(message));
  send_packet(home,
              {own_address(), mailbox.from, mailbox.to, mailbox.topic, message.signature, std::move(message.bytes)});
}

void introduce(const std::string& topic, int rank, int ranks, Message message) {
  start_listening(receive);
  dispatch(std::strtoull(topic.c_str(), nullptr, 10),
           {own_address(), rank, -ranks, topic, message.signature, std::move(message.bytes)});
}

std::optional<std::vector<Message>> collect(const std::string& topic, const std::vector<int>& senders, int to) {
  Mail& mail = global<Mail>();
  if (!std::ranges::all_of(senders, [&](int from) { return mail.contains({topic, from, to}); })) return std::nullopt;
  std::vector<Message> messages;
  for (const int from : senders) {
    const auto box = mail.find({topic, from, to});
    messages.push_back(std::move(box->second.front()));
    box->second.pop_front();
    if (box->second.empty()) mail.erase(box);
  }
  return messages;
}

}  // namespace weft::simulator::detail
