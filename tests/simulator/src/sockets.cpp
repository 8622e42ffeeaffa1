// The sockets and threads that carry packets.
#include "sockets.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <optional>
#include <random>
#include <thread>

#include "machine.hpp"
#include "work.hpp"

namespace weft::simulator::detail {
namespace {

/// Readers never take the machine's lock, or two processes that held theirs to send could block each other.
struct Inbox {
  std::mutex mutex;
  std::condition_variable filled;
  std::deque<Packet> packets;
};

struct Outgoing : std::map<Address, int> {};

struct PacketHeader {
  Address sender;
  int from;
  int to;
  std::size_t topic;
  std::size_t signature;
  std::size_t bytes;
};

/// A socket that has been bound or connected to `address`, or else -1.
int open_socket(Address address, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  text("weft-simulator-", address).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (attach(descriptor, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0) return descriptor;
  close(descriptor);
  return -1;
}

/// Calls `move(done, left)` until all the bytes have moved. Returns false if the other end has gone.
template <class Move>
bool move_all(std::size_t bytes, const Move& move) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t moved = move(done, bytes - done);
    if (moved > 0) {
      done += static_cast<std::size_t>(moved);
    } else if (moved == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool read_all(int from, void* data, std::size_t bytes) {
  return move_all(
      bytes, [&](std::size_t done, std::size_t left) { return read(from, static_cast<char*>(data) + done, left); });
}

bool write_all(int to, const void* data, std::size_t bytes) {
  return move_all(bytes, [&](std::size_t done, std::size_t left) {
    return ::send(to, static_cast<const char*>(data) + done, left, MSG_NOSIGNAL);
  });
}

void read_packets(int from) {
  const auto fill = [from](auto& part, std::size_t size) {
    part.resize(size);
    return read_all(from, part.data(), size);
  };
  for (PacketHeader header{}; read_all(from, &header, sizeof header);) {
    Packet packet{header.sender, header.from, header.to, {}, {}, {}};
    if (!fill(packet.topic, header.topic) || !fill(packet.signature, header.signature) ||
        !fill(packet.bytes, header.bytes)) {
      break;
    }
    const std::scoped_lock lock(global<Inbox>().mutex);
    global<Inbox>().packets.push_back(std::move(packet));
    global<Inbox>().filled.notify_one();
  }
  close(from);
}

/// Nothing, if none comes within a moment.
std::optional<Packet> next_packet() {
  auto& inbox = global<Inbox>();
  std::unique_lock lock(inbox.mutex);
  if (!inbox.filled.wait_for(lock, std::chrono::milliseconds(2), [&] { return !inbox.packets.empty(); })) return {};
  Packet packet = std::move(inbox.packets.front());
  inbox.packets.pop_front();
  return packet;
}

// A real GPU joins its collectives whatever its host does, so between packets this thread starts them.
[[noreturn]] void deliver_packets(void (*receive)(Packet)) {
  while (true) {
    std::optional<Packet> packet = next_packet();
    const std::scoped_lock lock(machine().mutex);
    packet ? receive(std::move(*packet)) : start_collectives();
  }
}

// The threads that serve peers start only when one connects, so a process without peers has just this one, asleep.
void accept_peers(int listener, void (*receive)(Packet)) {
  for (bool delivering = false;;) {
    const int peer = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (peer < 0 && errno == EINTR) continue;
    if (peer < 0) return;
    if (!std::exchange(delivering, true)) std::thread(deliver_packets, receive).detach();
    std::thread(read_packets, peer).detach();
  }
}

}  // namespace

Address own_address() {
  static const Address address = [] {
    std::random_device source;
    return std::uniform_int_distribution<Address>()(source);
  }();
  return address;
}

void start_listening(void (*receive)(Packet)) {
  static bool listening = false;
  if (listening) return;
  const int listener = open_socket(own_address(), bind);
  require(listener >= 0 && listen(listener, SOMAXCONN) == 0, ncclSystemError, "the simulator cannot open its socket");
  listening = true;
  std::thread(accept_peers, listener, receive).detach();
}

void send_packet(Address address, const Packet& packet) {
  const auto [entry, fresh] = global<Outgoing>().try_emplace(address);
  int& to = entry->second;
  if (fresh) to = open_socket(address, connect);
  const auto put = [&](const auto& part) { return write_all(to, part.data(), part.size()); };
  const PacketHeader header{packet.sender,           packet.from,        packet.to, packet.topic.size(),
                            packet.signature.size(), packet.bytes.size()};
  if (to < 0) return;
  if (write_all(to, &header, sizeof header) && put(packet.topic) && put(packet.signature) && put(packet.bytes)) return;
  close(std::exchange(to, -1));
}

}  // namespace weft::simulator::detail
