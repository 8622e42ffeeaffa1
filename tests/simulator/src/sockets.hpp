// Carries packets between the simulated processes of one machine. The sockets have abstract names, so even a process
// that is killed leaves nothing behind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::simulator::detail {

/// Names a process.
using Address = std::uint64_t;

struct Packet {
  Address sender = 0;
  int from = 0;
  int to = 0;
  std::string topic;
  std::string signature;
  std::vector<std::byte> bytes;
};

Address own_address();

/// From now on a thread calls `receive` with each packet, in each sender's order, holding the machine's lock.
void start_listening(void (*receive)(Packet));

/// The caller holds the machine's lock. A packet to a process that has gone is lost, which leaves its peers stuck.
void send_packet(Address address, const Packet& packet);

}  // namespace weft::simulator::detail
