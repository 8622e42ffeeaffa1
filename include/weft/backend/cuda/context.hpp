// One thread's use of one GPU: its streams, scratch memory and recorded steps.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <memory>
#include <optional>

#include "weft/backend/cuda/recording.hpp"
#include "weft/plan/watcher.hpp"

namespace weft::detail::cuda {

class Context {
 public:
  /// `device` must be current, whenever the context is used.
  Context(int device, DeviceCommunicator* link) : memory_(memory_of(device)), link_(link), queue_(link) {
    if (link_ != nullptr) link_->drop_graphs = [this] { drop_graphs(); };
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (link_ != nullptr) link_->drop_graphs = nullptr;
  }

  const Memory& memory() const { return memory_; }
  cudaStream_t stream() const { return queue_.stream(); }

  /// Returns when the step is over, so that its errors surface here and its results can be used anywhere.
  void execute(const Executable& executable, const Needs& needs, void* const* addresses) {
    const std::span bindings(addresses, static_cast<std::size_t>(executable.plan.bindings));
    Recording& recording = recording_for(executable, needs, bindings);
    const Blas* const blas = blas_ ? &*blas_ : nullptr;
    if (const auto watcher = Watcher::current()) {
      auto start = Watcher::Clock::now();
      recording.enqueue(queue_, blas, link_, [&](int launch, void* const* slots) {
        queue_.finish();
        wait(needs);
        watcher->note({executable.plan, launch, slots, memory_, Watcher::Clock::now() - start});
        start = Watcher::Clock::now();
      });
    } else {
      recording.run(queue_, blas, link_);
    }
    wait(needs);
    recording.throw_faults();
  }

 private:
  /// A few sets of addresses for each plan, since results alternate between buffers.
  struct Recordings {
    std::array<std::unique_ptr<Recording>, 8> slots;
    std::size_t next = 0;
  };

  void wait(const Needs& needs) {
    needs.collectives > 0 ? link_->wait(stream()) : check(cudaStreamSynchronize(stream()), "running a step");
  }

  Setting setting_for(const PlanView& plan, const Needs& needs) {
    CudaOptions options = cuda_options();
    options.capture = options.capture && Watcher::current() == nullptr;
    if (needs.largest_product > 0 && !blas_) blas_.emplace(memory_);
    return {workspace_.reserve(plan.workspace_bytes, memory_), product_.reserve(needs.largest_product, memory_),
            reinterpret_cast<Fault*>(faults_.reserve(needs.fault_bytes(), memory_)),
            reinterpret_cast<Fault*>(host_faults_.reserve(needs.fault_bytes(), pinned_memory)), options};
  }

  /// Collectives that were captured together must be replayed together, so the replicas settle on one slot.
  Recording& recording_for(const Executable& executable, const Needs& needs, std::span<void* const> bindings) {
    const Setting setting = setting_for(executable.plan, needs);
    Recordings& known = recordings_[&executable];
    unsigned fitting = 0;
    for (std::size_t i = 0; i < known.slots.size(); ++i) {
      if (known.slots[i] && known.slots[i]->is_for(setting, bindings)) fitting |= 1U << i;
    }
    std::unique_ptr<Recording> fresh = fitting == 0 ? record(executable, setting, bindings) : nullptr;
    if (needs.collectives > 0) {
      const Recording& next = fresh ? *fresh : *known.slots[std::countr_zero(fitting)];
      fitting = link_->agree(next.collectives(), setting.options.capture ? 1 : 0, fitting);
    }
    if (fitting != 0) return *known.slots[std::countr_zero(fitting)];
    std::unique_ptr<Recording>& slot = known.slots[known.next++ % known.slots.size()];
    slot = std::move(fresh);
    if (!slot) slot = record(executable, setting, bindings);
    return *slot;
  }

  void drop_graphs() {
    for (auto& [executable, known] : recordings_) {
      for (const auto& recording : known.slots) {
        if (recording) recording->drop_graph();
      }
    }
  }

  std::unique_ptr<Recording> record(const Executable& executable, const Setting& setting,
                                    std::span<void* const> bindings) {
    auto recording = std::make_unique<Recording>(executable, setting, bindings, link_);
    if (blas_) recording->plan_products(*blas_, memory_, stream());
    return recording;
  }

  const Memory& memory_;
  DeviceCommunicator* link_;
  Queue queue_;
  std::optional<Blas> blas_;
  Workspace workspace_;
  Workspace product_;
  Workspace faults_;
  Workspace host_faults_;
  std::map<const Executable*, Recordings> recordings_;
};

}  // namespace weft::detail::cuda
