// One thread's use of one GPU: its scratch memory and its recorded steps.
#pragma once

#include <array>
#include <bit>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "weft/backend/cuda/options.hpp"
#include "weft/backend/cuda/recording.hpp"
#include "weft/backend/cuda/relay.hpp"
#include "weft/plan/watcher.hpp"
#include "weft/runtime/cuda/pinned_memory.hpp"

namespace weft::detail::cuda {

/// Between the replicas' last meeting and the end of a step's launch, a peer's collective may be waiting on its GPU for
/// this replica. A call that waits in the driver would deadlock then, so all of Weft's come before that meeting.
class Context {
 public:
  /// `device` must be current, whenever the context is used.
  Context(int device, DeviceCommunicator* link)
      : memory_(memory_of(device)), stream_(DeviceStream::of(device)), resources_{link} {
    if (link != nullptr) link->drop_graphs = [this] { drop_graphs(); };
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    DeviceStream::call_when_quiet([&] { resources_.blas.reset(); });
    if (link() == nullptr) return;
    stream_.dismiss(*link());
    link()->drop_graphs = nullptr;
  }

  const DeviceMemory& memory() const { return memory_; }

  /// Returns once the step is in the GPU's stream, and its index checks, if it has any, have passed.
  void execute(const Executable& executable, void* const* addresses) {
    const CudaOptions options = cuda_options();
    const auto watcher = Watcher::current();
    CachedStep& step = cached_.try_emplace({&executable, options.tf32}, executable).first->second;
    const bool replays = options.capture && !watcher && step.is_worth_a_graph;
    const Event& end = limit_lead();
    Recording& recording = ready(step, addresses, options.tf32, replays);

    step.relay.copy_in(stream_.get());
    watcher ? watch(recording, step.prepared, *watcher) : recording.run(stream_.get(), replays);
    if (step.prepared.collectives > 0) link()->note_launched();
    step.relay.copy_out(stream_.get());
    record(end, stream_.get());
    step.relay.learn(step.missed && replays);

    if (watcher) watcher->note_end();
    if (step.prepared.checks == 0) return;
    stream_.wait(resources_.checked);
    if (!recording.has_faults()) return;
    stream_.synchronize();
    recording.throw_faults();
  }

 private:
  /// The driver queues about a thousand launches, and then blocks the host. That must not happen behind a collective
  /// that can be stuck, so a step that launches more than this directly first waits for those before it.
  static constexpr std::size_t most_direct_launches = 200;

  /// A plan, with a few sets of addresses, since results alternate between buffers.
  struct CachedStep {
    explicit CachedStep(const Executable& executable)
        : prepared(executable), relay(executable), is_worth_a_graph(cuda::is_worth_a_graph(executable.plan)) {}

    PreparedPlan prepared;
    Relay relay;
    bool is_worth_a_graph;
    bool is_prepared = false;
    bool missed = false;  ///< Whether the last call needed a new recording.
    std::array<std::unique_ptr<Recording>, 8> recordings;
    std::size_t next = 0;
  };

  DeviceCommunicator* link() const { return resources_.link; }

  /// Keeps the host within a few steps of the GPU. Further ahead it would fill the driver's queue, and block where no
  /// timeout reaches. Returns the event that is to mark the end of this step.
  const Event& limit_lead() {
    const Event& oldest = ends_[steps_++ % ends_.size()];
    if (cudaEventQuery(oldest.get()) != cudaSuccess) stream_.wait(oldest);
    return oldest;
  }

  /// A recording that can be launched without any wait. Collectives that were captured together must be replayed
  /// together, so the replicas settle on one slot.
  Recording& ready(CachedStep& step, void* const* addresses, bool tf32, bool replays) {
    const ScratchAddresses scratch = scratch_for(step.prepared);
    const std::span bindings = step.relay.redirect(addresses, memory_);
    const auto make = [&] { return std::make_unique<Recording>(step.prepared, resources_, scratch, bindings); };
    auto& slots = step.recordings;
    unsigned fitting = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] && slots[i]->is_for(scratch, bindings)) fitting |= 1U << i;
    }
    std::unique_ptr<Recording> fresh = fitting == 0 ? make() : nullptr;
    const Recording& own = fresh ? *fresh : *slots[std::countr_zero(fitting)];
    if (!step.is_prepared) prepare(step, own, tf32);

    const bool meets = step.prepared.collectives > 0;
    if (meets) {
      stream_.supervise(*link());
      fitting = link()->agree(own.collectives(), replays ? 1 : 0, fitting);
    }
    step.missed = fitting == 0;
    const bool is_long = step.prepared.plan().launches.size() > most_direct_launches;
    if (meets && is_long && (step.missed || !replays)) stream_.synchronize();
    auto& slot = slots[step.missed ? step.next++ % slots.size() : std::countr_zero(fitting)];
    if (step.missed) {
      slot = fresh ? std::move(fresh) : make();  // This may destroy a graph.
    } else if (replays && slot->wants_graph()) {
      DeviceStream::finish_collectives();
      slot->make_graph();
    } else {
      return *slot;
    }
    if (meets) link()->agree(slot->collectives(), replays ? 1 : 0, 0);  // Only to wait until all are ready.
    return *slot;
  }

  ScratchAddresses scratch_for(const PreparedPlan& prepared) {
    return {workspace_.reserve(prepared.plan().main.workspace_bytes, memory_),
            scratch_.reserve(prepared.scratch_bytes, memory_),
            reinterpret_cast<Fault*>(faults_.reserve(prepared.fault_bytes(), memory_)),
            reinterpret_cast<Fault*>(host_faults_.reserve(prepared.fault_bytes(), pinned_memory))};
  }

  /// What a plan's first call does. A step without collectives leaves its kernels to load as they are launched.
  void prepare(CachedStep& step, const Recording& sample, bool tf32) {
    PreparedPlan& prepared = step.prepared;
    DeviceStream::finish_collectives();
    if (prepared.multiplies && !resources_.blas) resources_.blas.emplace(memory_);
    for (const Launch& launch : prepared.plan().launches) {
      if (prepared.plan().kernel_of(launch).kind != KernelKind::product) continue;
      prepared.plan_product(launch, sample.call_of(launch, stream_.get()), *resources_.blas, tf32);
    }
    if (prepared.executable.copier.load != nullptr) prepared.executable.copier.load();
    if (prepared.collectives > 0) sample.load_kernels();
    step.is_prepared = true;
  }

  /// The watcher is told of the sites of the plan as it was made, which come in the order of the unrolled launches.
  void watch(const Recording& recording, const PreparedPlan& prepared, Watcher& watcher) {
    const PlanView& plan = prepared.executable.plan;
    std::deque<Site> callers;
    std::deque<Site> sites;
    for_each_site(plan, [&](const Site& site) {
      for (Site* inner = &sites.emplace_back(site); inner->caller != nullptr; inner = &callers.back())
        inner->caller = &callers.emplace_back(*inner->caller);
    });

    stream_.synchronize();
    auto start = Watcher::Clock::now();
    recording.enqueue(stream_.get(), link(), [&](const Launch& launch, void* const* slots) {
      if (!prepared.unrolled.is_planned(launch)) return;
      resources_.queue.finish();
      stream_.synchronize();
      watcher.note({plan, sites.front(), slots, memory_, Watcher::Clock::now() - start});
      sites.pop_front();
      start = Watcher::Clock::now();
    });
  }

  void drop_graphs() {
    for (auto& [key, step] : cached_) {
      for (const auto& recording : step.recordings) {
        if (recording) recording->drop_graph();
      }
    }
  }

  const DeviceMemory& memory_;
  DeviceStream& stream_;
  LaunchResources resources_;
  Workspace workspace_;
  Workspace scratch_;
  Workspace faults_;
  Workspace host_faults_;
  std::array<Event, 4> ends_{make_event(), make_event(), make_event(), make_event()};  ///< Of the last steps.
  std::size_t steps_ = 0;
  std::map<std::pair<const Executable*, bool>, CachedStep> cached_;  ///< By plan, and by `CudaOptions::tf32`.
};

}  // namespace weft::detail::cuda
