// Allocations lie in one reserved range whose pages are unreadable. When simulated work touches a page, the fault
// handler opens it and notes whether the work had any right to. Addresses are never reused.
#include "arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <system_error>

#include "machine.hpp"

namespace weft::simulator::detail {
namespace {

using Bytes = std::span<std::byte>;

constexpr std::size_t page = 4096;
constexpr std::size_t alignment = 256;
constexpr std::size_t gap = 64 * page;
constexpr std::size_t arena_bytes = std::size_t{1} << 42;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

constexpr std::size_t round_up(std::size_t n, std::size_t unit) { return (n + unit - 1) / unit * unit; }
std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
void on_fault(int signal, siginfo_t* info, void* context);

struct Arena {
  std::byte* base = static_cast<std::byte*>(mmap(nullptr, arena_bytes, PROT_NONE, anonymous, -1, 0));
  std::size_t used = gap;
  std::map<std::uintptr_t, Allocation> live;  ///< By first page.
  std::vector<const Allocation*> open;        ///< Readable now. Pinned memory always is.
  std::vector<std::byte*> strays;             ///< Pages that work had no right to.
  struct sigaction previous{};

  Arena() {
    if (base == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "reserving simulated memory");
    struct sigaction action{};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous);
  }

  [[nodiscard]] bool holds(const void* pointer) const { return address(pointer) - address(base) < arena_bytes; }
};

Arena& arena() { return global<Arena>(); }

struct Rights {
  int device = -1;
  bool peers = false;
};
thread_local Rights rights;

// The data ends as near the closed page after it as alignment allows, and at least one margin precedes it.
Bytes pages_of(const Allocation& allocation) {
  const std::size_t padded = round_up(allocation.bytes, alignment);
  const std::size_t size = round_up(alignment + padded, page);
  return {allocation.begin + padded - size, size};
}

std::array<Bytes, 2> margins_of(const Allocation& allocation) {
  return {Bytes(allocation.begin - alignment, alignment),
          Bytes(allocation.begin + allocation.bytes, round_up(allocation.bytes, alignment) - allocation.bytes)};
}

// A signalling NaN as a float, so that reading it spoils a result and even `x += 0` alters it.
const void* canary_for(Bytes margin) {
  static constexpr auto pattern = [] {
    std::array<unsigned char, alignment + 1> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? 0xa5 : 0x7f;
    return bytes;
  }();
  return &pattern[address(margin.data()) % 2];
}

void paint_margins(const Allocation& allocation) {
  for (const Bytes margin : margins_of(allocation)) std::memcpy(margin.data(), canary_for(margin), margin.size());
}

void protect(Bytes pages, int protection) {
  if (mprotect(pages.data(), pages.size(), protection) == 0) return;
  throw std::system_error(errno, std::generic_category(), "protecting simulated memory");
}

const Allocation* nearest_below(const void* pointer) {
  const auto after = arena().live.upper_bound(address(pointer));
  return after == arena().live.begin() ? nullptr : &std::prev(after)->second;
}

// A fault that passes the first test comes from a plain load or store of simulated work, and never from inside
// `malloc`. So this handler may use the heap.
void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  auto* const at = static_cast<std::byte*>(info->si_addr);
  if (!arena().holds(at) || rights.device < 0 || arena().strays.size() > 10000) {
    const std::string_view message = rights.device < 0 ? "simulator: host code touched device or freed memory\n"
                                                       : "simulator: device work ran far out of bounds\n";
    if (arena().holds(at)) [[maybe_unused]]
      const auto written = write(STDERR_FILENO, message.data(), message.size());
    sigaction(SIGSEGV, &arena().previous, nullptr);
    return;
  }
  const Allocation* owner = nearest_below(at);
  if (owner != nullptr && at < std::to_address(pages_of(*owner).end()) &&
      (rights.peers || owner->device == rights.device)) {
    protect(pages_of(*owner), PROT_READ | PROT_WRITE);
    arena().open.push_back(owner);
  } else {
    protect({at - (address(at) % page), page}, PROT_READ | PROT_WRITE);
    arena().strays.push_back(at);
  }
}

std::string describe_stray(const std::byte* at) {
  const Allocation* owner = nearest_below(at);
  if (find_allocation(at) != nullptr) return text("work touched the memory of device ", owner->device);
  if (owner == nullptr || at >= owner->begin + owner->bytes + gap) return "work touched freed or unallocated memory";
  return text("out-of-bounds access at byte ", at - owner->begin, " of an allocation of ", owner->bytes, " bytes");
}

}  // namespace

void* allocate(std::size_t bytes, bool pinned) {
  const std::size_t padded = round_up(bytes, alignment);
  const std::size_t end = arena().used + round_up(alignment + padded, page);
  if (bytes > arena_bytes || end + gap > arena_bytes) decline(cudaErrorMemoryAllocation);
  arena().used = end + gap;
  const Allocation fresh{arena().base + end - padded, bytes, host_thread.device, pinned};
  const Allocation& stored = arena().live[address(pages_of(fresh).data())] = fresh;
  protect(pages_of(fresh), PROT_READ | PROT_WRITE);
  std::memset(fresh.begin, 0xff, bytes);
  paint_margins(fresh);
  arena().open.push_back(&stored);
  hide_memory();
  return fresh.begin;
}

void deallocate(const Allocation& allocation) {
  const Bytes pages = pages_of(allocation);
  std::erase(arena().open, &allocation);
  arena().live.erase(address(pages.data()));
  // Mapping afresh gives the pages back to the system and keeps the addresses reserved.
  if (mmap(pages.data(), pages.size(), PROT_NONE, anonymous | MAP_FIXED, -1, 0) != MAP_FAILED) return;
  throw std::system_error(errno, std::generic_category(), "releasing simulated memory");
}

std::size_t bytes_in_use(int device) {
  std::size_t total = 0;
  for (const auto& [first_page, allocation] : arena().live) {
    if (!allocation.pinned && allocation.device == device) total += allocation.bytes;
  }
  return total;
}

const Allocation* find_allocation(const void* pointer) {
  const Allocation* owner = nearest_below(pointer);
  return owner != nullptr && address(pointer) - address(owner->begin) < owner->bytes ? owner : nullptr;
}

bool reachable(const void* pointer, std::size_t bytes, int device) {
  const Allocation* owner = find_allocation(pointer);
  return owner != nullptr && (owner->pinned || owner->device == device) &&
         bytes <= owner->bytes - (address(pointer) - address(owner->begin));
}

bool dangles(const void* pointer) { return arena().holds(pointer) && find_allocation(pointer) == nullptr; }

bool points_to_pageable(const void* word) {
  // Heaps and stacks lie above 2^46, where a size or a stride is most unlikely to hit a resident page.
  if (address(word) >> 46 != 1 || arena().holds(word)) return false;
  unsigned char resident = 0;
  auto* const start = const_cast<std::byte*>(static_cast<const std::byte*>(word)) - (address(word) % page);
  return mincore(start, page, &resident) == 0 && resident % 2 == 1;
}

void expose_memory(int device, bool peers) {
  if (rights.device != device || rights.peers != peers) hide_memory();
  rights = {device, peers};
}

void check_accesses() {
  for (std::byte* at : std::exchange(arena().strays, {})) {
    fault(rights.device, cudaErrorIllegalAddress, describe_stray(at));
    protect({at - (address(at) % page), page}, PROT_NONE);
  }
  for (const Allocation* allocation : arena().open) {
    for (const Bytes margin : margins_of(*allocation)) {
      if (std::memcmp(margin.data(), canary_for(margin), margin.size()) == 0) continue;
      fault(rights.device, cudaErrorIllegalAddress,
            text("out-of-bounds write ", margin.data() < allocation->begin ? "before" : "after", " an allocation of ",
                 allocation->bytes, " bytes"));
      paint_margins(*allocation);
    }
  }
}

void hide_memory() {
  rights = {};
  std::erase_if(arena().open, [](const Allocation* allocation) {
    if (!allocation->pinned) protect(pages_of(*allocation), PROT_NONE);
    return !allocation->pinned;
  });
}

}  // namespace weft::simulator::detail
