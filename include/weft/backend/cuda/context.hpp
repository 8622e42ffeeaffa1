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
#include "weft/backend/cuda/stages.hpp"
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
  void execute(const Executable& code, void* const* addresses) {
    Executable executable = code;
    const PlanView& plan = executable.plan = fitted_to(code.plan, link());
    const auto watcher = Watcher::current();
    const Stage whole{plan.main_launches(), addresses, workspace_.reserve(plan.main.workspace_bytes, memory_)};
    const auto run_stage = [&](const Stage& stage) { run(executable, stage, watcher.get()); };
    plan.main.risks.needs_host ? for_each_stage(plan, whole, memory_, run_stage) : run_stage(whole);
    if (watcher) watcher->note_end();
  }

 private:
  /// The driver queues about a thousand launches, and then blocks the host. That must not happen behind a collective
  /// that can be stuck, so a step that launches more than this directly first waits for those before it.
  static constexpr std::size_t most_direct_launches = 200;

  /// One stage of a plan, with a few sets of addresses, since results alternate between buffers.
  struct CachedStep {
    CachedStep(const Executable& whole, const Stage& stage)
        : executable(part_of(whole, stage)),
          prepared(executable),
          relay(executable),
          calls_library(stage.launches.size() == 1 && whole.plan.kernel_of(stage.launches[0]).needs_host),
          is_worth_a_graph(cuda::is_worth_a_graph(whole.plan) &&
                           (prepared.plan().launches.size() > 2 || prepared.collectives > 0)) {}

    /// A body's caller protects the program's arguments from the failures in it.
    static Executable part_of(Executable code, const Stage& stage) {
      code.plan.main.first_launch = static_cast<int>(stage.launches.data() - code.plan.launches.data());
      code.plan.main.launch_count = static_cast<int>(stage.launches.size());
      if (stage.caller == nullptr) return code;
      code.plan.arguments = 0;
      code.plan.bindings = code.plan.kernel_of(*stage.caller->launch).slots;
      return code;
    }

    Executable executable;
    PreparedPlan prepared;
    Relay relay;
    bool calls_library;
    bool is_worth_a_graph;
    bool is_prepared = false;
    bool missed = false;  ///< Whether the last call needed a new recording.
    std::array<std::unique_ptr<Recording>, 8> recordings;
    std::size_t next = 0;
  };

  DeviceCommunicator* link() const { return resources_.link; }

  void run(const Executable& executable, const Stage& stage, Watcher* watcher) {
    const CudaOptions options = cuda_options();
    CachedStep& step = cached_.try_emplace({stage.launches.data(), options.tf32}, executable, stage).first->second;
    const bool replays = options.capture && watcher == nullptr && step.is_worth_a_graph && !step.calls_library;
    if (step.calls_library) stream_.synchronize();  // The library would wait where no timeout reaches.
    const Event& end = limit_lead();
    Recording& recording = ready(step, stage, options.tf32, replays);

    step.relay.copy_in(stream_.get());
    watcher != nullptr ? watch(recording, step.prepared, executable.plan, stage, *watcher)
                       : recording.run(stream_.get(), replays);
    if (step.prepared.collectives > 0) link()->note_launched();
    step.relay.copy_out(stream_.get());
    record(end, stream_.get());
    step.relay.learn(step.missed && replays);

    if (step.prepared.checks == 0) return;
    stream_.wait(resources_.checked);
    if (!recording.has_faults()) return;
    stream_.synchronize();
    recording.throw_faults();
  }

  /// Keeps the host within a few steps of the GPU. Further ahead it would fill the driver's queue, and block where no
  /// timeout reaches. Returns the event that is to mark the end of this step.
  const Event& limit_lead() {
    const Event& oldest = ends_[steps_++ % ends_.size()];
    if (cudaEventQuery(oldest.get()) != cudaSuccess) stream_.wait(oldest);
    return oldest;
  }

  /// A recording that can be launched without any wait. Collectives that were captured together must be replayed
  /// together, so the replicas settle on one slot.
  Recording& ready(CachedStep& step, const Stage& stage, bool tf32, bool replays) {
    const ScratchAddresses scratch = scratch_for(step.prepared, stage.workspace);
    const std::span bindings = step.relay.redirect(stage.bindings, memory_);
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

  ScratchAddresses scratch_for(const PreparedPlan& prepared, char* workspace) {
    return {workspace, staging_.reserve(prepared.unrolled.staging_bytes, memory_),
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
  void watch(const Recording& recording, const PreparedPlan& prepared, const PlanView& plan, const Stage& stage,
             Watcher& watcher) {
    std::deque<Site> callers;
    std::deque<Site> sites;
    const auto keep = [&](const Site& site) {
      for (Site* inner = &sites.emplace_back(site); inner->caller != nullptr; inner = &callers.back())
        inner->caller = &callers.emplace_back(*inner->caller);
    };
    for_each_site(plan, stage.launches, keep, stage.caller, stage.iteration);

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
  Workspace staging_;
  Workspace scratch_;
  Workspace faults_;
  Workspace host_faults_;
  std::array<Event, 4> ends_{make_event(), make_event(), make_event(), make_event()};  ///< Of the last steps.
  std::size_t steps_ = 0;
  std::map<std::pair<const Launch*, bool>, CachedStep> cached_;  ///< By first launch, and by `CudaOptions::tf32`.
};

}  // namespace weft::detail::cuda
