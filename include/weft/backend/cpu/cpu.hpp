// The CPU back end: runs a plan's launches in order, on the calling thread and its pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "weft/backend/cpu/entries.hpp"
#include "weft/backend/cpu/pool.hpp"
#include "weft/comm/communicator.hpp"
#include "weft/plan/backend.hpp"
#include "weft/plan/watcher.hpp"

namespace weft {

class Cpu {
 public:
  Cpu() = default;

  /// For a replica, which gets an equal share of the process's threads.
  explicit Cpu(const Seat& seat)
      : communicator_(&seat.communicator), pool_(std::max(1, detail::cpu::thread_budget() / seat.local_replicas)) {}

  static const detail::Memory& memory() { return detail::host_memory; }
  static const detail::Memory& staging_memory() { return memory(); }
  static void upload(std::span<const Transfer> transfers) {
    for (const auto& [to, from, bytes] : transfers) std::memcpy(to, from, bytes);
  }

  template <class Program>
  void execute(void* const* bindings) {
    static constexpr detail::PlanView plan = detail::plan_of<Program>.view();
    constexpr const auto& entries = detail::cpu::entries<Program>;
    execute<detail::cpu::Pool::is_worth_waking(plan.launches, entries)>(plan, entries.data(), bindings);
  }

 private:
  template <bool Shares>
  void execute(const detail::PlanView& plan, const detail::cpu::Entry* entries, void* const* bindings) {
    using detail::Watcher;
    char* const workspace = workspace_.reserve(plan.workspace_bytes, memory());
    const auto watcher = Watcher::current();
    void* addresses[detail::max_slots + detail::cpu::scratch_slots];
    int number = 0;
    for (const detail::Launch& launch : plan.launches) {
      const auto start = watcher != nullptr ? Watcher::Clock::now() : Watcher::Clock::time_point{};
      const detail::Kernel& kernel = plan.kernels[launch.kernel];
      const detail::Place* const places = plan.places.data() + launch.first_place;
      for (int slot = 0; slot < kernel.slots; ++slot) addresses[slot] = places[slot].address(workspace, bindings);
      if (entries[launch.kernel].work.run != nullptr) {
        pool_.run<Shares>(entries[launch.kernel], addresses, kernel.slots);
      } else {
        run_builtin(kernel, places, addresses);
      }
      if (watcher != nullptr) watcher->note({plan, number++, addresses, memory(), Watcher::Clock::now() - start});
    }
  }

  void run_builtin(const detail::Kernel& kernel, const detail::Place* places, void* const* addresses) {
    if (kernel.kind == detail::KernelKind::copy) {
      std::memcpy(addresses[1], addresses[0], static_cast<std::size_t>(kernel.domain.length));
    } else if (kernel.kind == detail::KernelKind::collective) {
      Segment segments[detail::max_slots / 2];
      communicator_->perform(detail::collective_of(kernel, communicator_->topology(), places, addresses, segments));
    } else {
      *static_cast<std::int32_t*>(addresses[0]) = detail::replica_fact(*communicator_, kernel);
    }
  }

  Communicator* communicator_ = nullptr;
  detail::cpu::Pool pool_;
  detail::Workspace workspace_;
};

}  // namespace weft
