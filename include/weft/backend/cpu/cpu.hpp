// The CPU back end: runs a plan's launches in order, on the calling thread and its pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "weft/backend/cpu/collective_queue.hpp"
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
    constexpr bool shares = detail::cpu::Pool::is_worth_waking(plan, entries);
    if constexpr (plan.shard_axis != 0) {
      execute<shares, true>(detail::fitted_to(plan, communicator_), entries.data(), bindings);
    } else {
      execute<shares, plan.mesh_axes != 0>(plan, entries.data(), bindings);
    }
  }

 private:
  /// `Shares` says whether it wakes the pool's threads, and `OnMesh` whether the plan is for replicas.
  template <bool Shares, bool OnMesh>
  void execute(const detail::PlanView& plan, const detail::cpu::Entry* entries, void* const* bindings) {
    using detail::Watcher;
    char* const workspace = workspace_.reserve(plan.main.workspace_bytes, memory());
    const auto watcher = Watcher::current();
    void* addresses[detail::max_slots + detail::cpu::scratch_slots];
    if constexpr (OnMesh) collectives_.begin(communicator_);
    const auto control = [&](const detail::Site& loop) {
      if constexpr (OnMesh) collectives_.finish();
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
      if constexpr (OnMesh) {
        if (!collectives_.is_empty()) collectives_.make_way_for(plan, site, addresses);
        run_on_mesh<Shares>(plan, site, entry, addresses);
        if (watcher != nullptr) collectives_.finish();
      } else {
        run<Shares>(kernel.domain.length, entry, addresses, kernel.slots);
      }
      if (watcher != nullptr) watcher->note({plan, site, addresses, memory(), Watcher::Clock::now() - start});
    };
    detail::for_each_site(plan, plan.main_launches(), launch, control);
    if constexpr (OnMesh) collectives_.finish();
    if (watcher != nullptr) watcher->note_end();
  }

  /// An empty entry is a copy of `length` bytes.
  template <bool Shares>
  void run(Index length, const detail::cpu::Entry& entry, void** addresses, int slots) {
    if (entry.work.run != nullptr) return pool_.run<Shares>(entry, addresses, slots);
    std::memcpy(addresses[1], addresses[0], static_cast<std::size_t>(length));
  }

  template <bool Shares>
  void run_on_mesh(const detail::PlanView& plan, const detail::Site& site, const detail::cpu::Entry& entry,
                   void** addresses) {
    const detail::Kernel& kernel = plan.kernel_of(*site.launch);
    if (kernel.kind == detail::KernelKind::collective) return collectives_.start(plan, site, addresses);
    if (entry.on_replica != nullptr) return entry.on_replica(*communicator_, addresses);
    if (kernel.rows == 0) return run<Shares>(kernel.domain.length, entry, addresses, kernel.slots);
    const Index length = detail::length_of_shard(kernel.domain.length, kernel.rows, plan.shards);
    run<Shares>(length, {{entry.work.run, length, entry.work.cost / plan.shards, entry.work.grain}}, addresses,
                kernel.slots);
  }

  Communicator* communicator_ = nullptr;
  detail::cpu::Pool pool_;
  detail::cpu::CollectiveQueue collectives_;
  detail::Workspace workspace_;
};

}  // namespace weft
