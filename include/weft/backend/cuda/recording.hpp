// A plan bound to one set of addresses on a GPU: all that it takes to enqueue the step without allocating.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "weft/backend/cuda/graph.hpp"
#include "weft/backend/cuda/prepared_plan.hpp"
#include "weft/backend/cuda/queue.hpp"
#include "weft/backend/cuda/range.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cuda {

/// The memory that a captured graph holds on to, other than the bindings.
struct ScratchAddresses {
  char* workspace = nullptr;
  char* staging = nullptr;
  char* between_launches = nullptr;  ///< For `Call::scratch`.
  Fault* faults = nullptr;
  Fault* host_faults = nullptr;

  bool operator==(const ScratchAddresses&) const = default;
};

/// What all the steps of one thread on one GPU are launched with.
struct LaunchResources {
  DeviceCommunicator* link;
  Queue queue{};
  std::optional<Blas> blas{};
  Stream capturing = make_stream();  ///< Graphs are captured here, because other threads share the `DeviceStream`.
  Event checked = make_event();      ///< Marks where the last step's faults have reached the host.
};

class Recording {
 public:
  /// This asks nothing of the GPU.
  Recording(const PreparedPlan& prepared, LaunchResources& resources, const ScratchAddresses& scratch,
            std::span<void* const> bindings)
      : prepared_(prepared), resources_(resources), scratch_(scratch), bindings_(bindings.begin(), bindings.end()) {
    for (const Place& place : plan().places) {
      addresses_.push_back(place.binding == staging_binding ? scratch.staging + place.offset
                                                            : place.address(scratch.workspace, bindings.data()));
      extents_.push_back(Extent::of(addresses_.back(), place.bytes(), place.written));
    }
    list_collectives();
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  bool is_for(const ScratchAddresses& scratch, std::span<void* const> bindings) const {
    return scratch == scratch_ && std::equal(bindings.begin(), bindings.end(), bindings_.begin());
  }

  std::span<const Collective> collectives() const { return collectives_; }

  Call call_of(const Launch& launch, cudaStream_t stream) const {
    return {addresses_.data() + launch.first_place, stream, launch.updates ? permit() : nullptr,
            scratch_.between_launches, resources_.link};
  }

  /// Loads every kernel of the step, those of cuBLASLt too, by capturing it without its collectives. None runs.
  void load_kernels() const { static_cast<void>(capture_with(nullptr)); }

  /// The first run is never captured: NCCL connects then, and addresses that come only once are not worth a graph.
  bool wants_graph() const { return has_run_ && !graph_; }
  void make_graph() { graph_ = capture_with(resources_.link); }

  void drop_graph() {
    graph_.reset();
    has_run_ = false;
  }

  /// Replays the graph, if there is one and that is `allowed`.
  void run(cudaStream_t stream, bool allowed) {
    has_run_ = true;
    if (graph_ && allowed) return check(cudaGraphLaunch(graph_.get(), stream), "launching a step's graph");
    enqueue(stream, resources_.link, [](const Launch& /*launch*/, void* const* /*addresses*/) {});
  }

  /// Enqueues the step with no graph, and calls `after` on each launch, with its slots.
  void enqueue(cudaStream_t stream, DeviceCommunicator* link,
               FunctionRef<void(const Launch&, void* const*)> after) const {
    resources_.queue.begin(stream, link, prepared_.executable.launch_bundle);
    if (prepared_.checks > 0) check(cudaMemsetAsync(scratch_.faults, 0xFF, fault_bytes(), stream), "starting a step");
    Progress progress;
    for (const Launch& launch : plan().launches) {
      const Range range(prepared_.name_of(launch));
      enqueue(launch, progress);
      after(launch, addresses_.data() + launch.first_place);
    }
    resources_.queue.finish();
  }

  /// These two are for when `LaunchResources::checked` has been reached.
  bool has_faults() const { return *scratch_.host_faults->permit() == 0; }

  void throw_faults() const {
    const Fault* fault = scratch_.host_faults;
    for (const Launch& launch : plan().launches) {
      if (plan().kernel_of(launch).can_fail && (++fault)->is_noted()) prepared_.entry_of(launch).raise(*fault);
    }
  }

 private:
  const PlanView& plan() const { return prepared_.plan(); }
  std::size_t fault_bytes() const { return static_cast<std::size_t>(prepared_.fault_bytes()); }
  int* permit() const { return prepared_.checks > 0 ? scratch_.faults->permit() : nullptr; }
  /// One replica's bad index must stop the updates of all, or they would drift apart.
  bool shares_permit() const { return prepared_.checks > 0 && prepared_.collectives > 0 && prepared_.updates; }

  GraphExec capture_with(DeviceCommunicator* link) const {
    cudaStream_t stream = resources_.capturing.get();
    return capture(stream, [&] { enqueue(stream, link, [](const Launch& /*launch*/, void* const* /*addresses*/) {}); });
  }

  void list_collectives() {
    segments_.reserve(addresses_.size() / 2 + 1);  // The calls point into it.
    for (const Launch& launch : plan().launches) {
      const Kernel& kernel = plan().kernel_of(launch);
      if (kernel.kind != KernelKind::collective) continue;
      const std::size_t first = segments_.size();
      segments_.resize(first + kernel.slots / 2);
      collectives_.push_back(collective_of(kernel, plan().places.data() + launch.first_place,
                                           addresses_.data() + launch.first_place, segments_.data() + first));
    }
    if (!shares_permit()) return;
    segments_.push_back({permit(), permit(), 1, DType::i32});
    collectives_.push_back({{&segments_.back(), 1}, Reduction::max, plan().mesh_axes});  // It is -1 or 0.
  }

  /// How many launches of each kind a step has made.
  struct Progress {
    int checks = 0;
    int collectives = 0;
  };

  /// The host can then judge the checks while the rest of the step runs.
  void report_faults(cudaStream_t stream) const {
    check(cudaMemcpyAsync(scratch_.host_faults, scratch_.faults, fault_bytes(), cudaMemcpyDeviceToHost, stream),
          "reporting a step's checks");
    const unsigned flags = stream == resources_.capturing.get() ? cudaEventRecordExternal : cudaEventRecordDefault;
    check(cudaEventRecordWithFlags(resources_.checked.get(), stream, flags), "reporting a step's checks");
  }

  void enqueue(const Launch& launch, Progress& progress) const {
    Queue& queue = resources_.queue;
    const Kernel& kernel = plan().kernel_of(launch);
    const Entry& entry = prepared_.entry_of(launch);
    const auto slots = static_cast<std::size_t>(kernel.slots);
    const Footprint footprint(extents_.data() + launch.first_place, slots);
    const Extent permit_extent = Extent::of(permit(), sizeof(int), true);
    Call call = call_of(launch, queue.stream());
    if (call.permit != nullptr) queue.make_way_for({&permit_extent, 1});

    if (kernel.kind == KernelKind::collective) {
      if (slots > 0) queue.start(collectives_[progress.collectives], footprint);
      if (++progress.collectives == prepared_.collectives && shares_permit())
        queue.start(collectives_.back(), {&permit_extent, 1});
      return;
    }
    if (entry.bundled_blocks > 0) {
      return queue.bundle(launch.kernel, entry.bundled_blocks, {call.addresses, slots}, call.permit, footprint);
    }
    queue.make_way_for(footprint);
    call.length = length_of_shard(kernel.domain.length, kernel.rows, plan().shards);
    if (kernel.kind == KernelKind::product) {
      prepared_.product_of(launch).launch(entry, call, *resources_.blas);
    } else if (kernel.kind == KernelKind::copy) {
      entry.copy(call, call.length);
    } else {
      call.fault = {scratch_.faults, kernel.can_fail ? scratch_.faults + ++progress.checks : nullptr};
      entry.launch(call);
      if (kernel.can_fail && progress.checks == prepared_.checks) report_faults(call.stream);
    }
  }

  const PreparedPlan& prepared_;
  LaunchResources& resources_;
  ScratchAddresses scratch_;
  std::vector<void*> bindings_;
  std::vector<void*> addresses_;  ///< One for each of the plan's places,
  std::vector<Extent> extents_;   ///< and likewise.
  std::vector<Segment> segments_;
  std::vector<Collective> collectives_;
  bool has_run_ = false;
  GraphExec graph_;
};

}  // namespace weft::detail::cuda
