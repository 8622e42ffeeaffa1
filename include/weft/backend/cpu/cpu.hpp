// The CPU back end: runs a plan's launches in order, on the calling thread and its pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "weft/backend/cpu/entry_table.hpp"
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
    static constexpr detail::PlanView plan = detail::view_of<Program>();
    constexpr const auto& entries = detail::cpu::entries<Program>;
    if constexpr (detail::cpu::is_one_serial_kernel(plan)) {
      if (!detail::Watcher::is_watching()) {
        return detail::cpu::run_directly<Program, plan.main.first_launch>(
            std::make_integer_sequence<int, plan.main.launch_count>{}, bindings,
            workspace_.reserve(plan.main.workspace_bytes, memory()));
      }
    }
    execute<detail::cpu::Pool::is_worth_waking(plan, entries)>(plan, entries.data(), bindings);
  }

 private:
  template <bool Shares>
  void execute(const detail::PlanView& plan, const detail::cpu::Entry* entries, void* const* bindings) {
    using detail::Watcher;
    char* const workspace = workspace_.reserve(plan.main.workspace_bytes, memory());
    const auto watcher = Watcher::current();
    void* addresses[detail::max_slots + detail::cpu::scratch_slots];
    const auto control = [&](const detail::Site& loop) {
      return *static_cast<const std::int32_t*>(
          resolve(plan, loop, plan.control_of(*loop.launch)).address(workspace, bindings));
    };
    const auto launch = [&](const detail::Site& site) {
      const auto start = watcher != nullptr ? Watcher::Clock::now() : Watcher::Clock::time_point{};
      const detail::Kernel& kernel = plan.kernel_of(*site.launch);
      const detail::cpu::Entry& entry = entries[site.launch->kernel];
      const detail::Place* const places = plan.places.data() + site.launch->first_place;
      for (int slot = 0; slot < kernel.slots; ++slot)
        addresses[slot] = resolve(plan, site, places[slot]).address(workspace, bindings);
      if (entry.work.run != nullptr) {
        pool_.run<Shares>(entry, addresses, kernel.slots);
      } else if (entry.on_replica != nullptr) {
        entry.on_replica(*communicator_, kernel, places, addresses);
      } else {
        std::memcpy(addresses[1], addresses[0], static_cast<std::size_t>(kernel.domain.length));
      }
      if (watcher != nullptr) watcher->note({plan, site, addresses, memory(), Watcher::Clock::now() - start});
    };
    detail::for_each_site(plan, plan.main_launches(), launch, control);
    if (watcher != nullptr) watcher->note_end();
  }

  Communicator* communicator_ = nullptr;
  detail::cpu::Pool pool_;
  detail::Workspace workspace_;
};

}  // namespace weft
