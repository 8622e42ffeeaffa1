// A plan bound to one set of addresses on a GPU: all that it takes to enqueue the step without allocating.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/backend/cuda/graph.hpp"
#include "weft/backend/cuda/options.hpp"
#include "weft/backend/cuda/product.hpp"
#include "weft/backend/cuda/queue.hpp"
#include "weft/backend/cuda/range.hpp"
#include "weft/plan/backend.hpp"
#include "weft/plan/describe.hpp"

namespace weft::detail::cuda {

/// What a plan needs beyond its bindings and workspace.
struct Needs {
  Index largest_product = 0;  ///< In bytes.
  int checks = 0;
  int collectives = 0;
  bool updates = false;

  constexpr explicit Needs(const PlanView& plan) {
    for (const Launch& launch : plan.launches) {
      const Kernel& kernel = plan.kernels[launch.kernel];
      if (kernel.kind == KernelKind::product) {
        largest_product = std::max(largest_product, kernel.domain.size() * size_of(kernel.type));
      }
      checks += kernel.kind == KernelKind::check ? 1 : 0;
      collectives += kernel.kind == KernelKind::collective ? 1 : 0;
      updates = updates || plan.updates(launch);
    }
  }

  constexpr Index fault_bytes() const { return checks > 0 ? (checks + 1) * Index{sizeof(Fault)} : 0; }
};

/// Everything but the bindings that a captured graph holds on to.
struct Setting {
  char* workspace = nullptr;
  char* product = nullptr;
  Fault* faults = nullptr;
  Fault* host_faults = nullptr;
  CudaOptions options;

  bool operator==(const Setting&) const = default;
};

class Recording {
 public:
  Recording(const Executable& executable, const Setting& setting, std::span<void* const> bindings,
            const Communicator* link)
      : executable_(executable),
        needs_(executable.plan),
        setting_(setting),
        bindings_(bindings.begin(), bindings.end()) {
    for (const Place& place : plan().places) {
      addresses_.push_back(place.address(setting.workspace, bindings.data()));
      extents_.push_back(Extent::of(addresses_.back(), place.bytes(), place.written));
    }
    for (const Kernel& kernel : plan().kernels) names_.push_back(describe(plan(), kernel));
    list_collectives(link);
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  bool is_for(const Setting& setting, std::span<void* const> bindings) const {
    return setting == setting_ && std::equal(bindings.begin(), bindings.end(), bindings_.begin());
  }

  std::span<const Collective> collectives() const { return collectives_; }

  /// May allocate and wait, so it comes before the first `run`.
  void plan_products(const Blas& blas, const Memory& memory, cudaStream_t stream) {
    for (const Launch& launch : plan().launches) {
      const Kernel& kernel = plan().kernels[launch.kernel];
      if (kernel.kind != KernelKind::product) continue;
      products_.emplace_back(Gemm(plan(), kernel), call_of(launch, stream),
                             ProductLaunch::Resources{blas, memory, setting_.product, setting_.options.tf32});
    }
  }

  /// The first run is never captured: NCCL connects then, and addresses that come only once are not worth a graph.
  void run(Queue& queue, const Blas* blas, const Communicator* link) {
    const auto enqueue_all = [&] { enqueue(queue, blas, link, [](int /*launch*/, void* const* /*addresses*/) {}); };
    if (!std::exchange(has_run_, true) || !setting_.options.capture) return enqueue_all();
    if (!graph_) graph_ = capture(queue.stream(), enqueue_all);
    check(cudaGraphLaunch(graph_.get(), queue.stream()), "launching a step's graph");
  }

  /// Enqueues the step with no graph, and calls `after` on each launch, with its number and its slots.
  void enqueue(Queue& queue, const Blas* blas, const Communicator* link,
               FunctionRef<void(int, void* const*)> after) const {
    const auto fault_bytes = static_cast<std::size_t>(needs_.fault_bytes());
    queue.begin(executable_.launch_bundle);
    if (needs_.checks > 0)
      check(cudaMemsetAsync(setting_.faults, 0xFF, fault_bytes, queue.stream()), "starting a step");

    Progress progress{products_.data(), setting_.faults};
    int number = 0;
    for (const Launch& launch : plan().launches) {
      const Range range(names_[launch.kernel]);
      enqueue(launch, progress, queue, blas, link);
      after(number++, addresses_.data() + launch.first_place);
    }

    queue.finish();
    if (needs_.checks == 0) return;
    check(cudaMemcpyAsync(setting_.host_faults, setting_.faults, fault_bytes, cudaMemcpyDeviceToHost, queue.stream()),
          "finishing a step");
  }

  void drop_graph() {
    graph_.reset();
    has_run_ = false;
  }

  /// Once the step is over.
  void throw_faults() const {
    if (needs_.checks == 0 || *setting_.host_faults->permit() != 0) return;
    const Fault* fault = setting_.host_faults;
    for (const Launch& launch : plan().launches) {
      const Kernel& kernel = plan().kernels[launch.kernel];
      if (kernel.kind == KernelKind::check) (++fault)->throw_if_noted(kernel);
    }
  }

 private:
  const PlanView& plan() const { return executable_.plan; }
  int* permit() const { return needs_.checks > 0 ? setting_.faults->permit() : nullptr; }
  /// One replica's bad index must stop the updates of all, or they would drift apart.
  bool shares_permit() const { return needs_.checks > 0 && needs_.collectives > 0 && needs_.updates; }

  void list_collectives(const Communicator* link) {
    segments_.reserve(addresses_.size() / 2 + 1);  // The calls point into it.
    for (const Launch& launch : plan().launches) {
      const Kernel& kernel = plan().kernels[launch.kernel];
      if (kernel.kind != KernelKind::collective) continue;
      const std::size_t first = segments_.size();
      segments_.resize(first + kernel.slots / 2);
      collectives_.push_back(collective_of(kernel, link->topology(), plan().places.data() + launch.first_place,
                                           addresses_.data() + launch.first_place, segments_.data() + first));
    }
    if (!shares_permit()) return;
    segments_.push_back({permit(), permit(), 1, DType::i32});
    collectives_.push_back({{&segments_.back(), 1}, Reduction::max, plan().mesh_axes});  // It is -1 or 0.
  }

  Call call_of(const Launch& launch, cudaStream_t stream) const {
    return {addresses_.data() + launch.first_place, stream, plan().updates(launch) ? permit() : nullptr};
  }

  /// How far a step has come among its launches of each kind.
  struct Progress {
    const ProductLaunch* product;
    Fault* fault;
    int collective = 0;
  };

  void enqueue(const Launch& launch, Progress& progress, Queue& queue, const Blas* blas,
               const Communicator* link) const {
    const Kernel& kernel = plan().kernels[launch.kernel];
    const Entry& entry = executable_.entries[launch.kernel];
    const auto slots = static_cast<std::size_t>(kernel.slots);
    const Footprint footprint(extents_.data() + launch.first_place, slots);
    const Extent permit_extent = Extent::of(permit(), sizeof(int), true);
    const Call call = call_of(launch, queue.stream());
    if (call.permit != nullptr) queue.make_way_for({&permit_extent, 1});

    if (kernel.kind == KernelKind::collective) {
      if (slots > 0) queue.start(collectives_[progress.collective], footprint);
      if (++progress.collective == needs_.collectives && shares_permit())
        queue.start(collectives_.back(), {&permit_extent, 1});
      return;
    }
    if (entry.bundled_blocks > 0) {
      return queue.bundle(launch.kernel, entry.bundled_blocks, {call.addresses, slots}, call.permit, footprint);
    }
    queue.make_way_for(footprint);
    if (kernel.kind == KernelKind::product) {
      progress.product++->launch(entry, call, *blas);
    } else if (kernel.kind == KernelKind::check) {
      entry.check(kernel, call, setting_.faults, ++progress.fault);
    } else if (entry.with_number != nullptr) {
      entry.with_number(call, kernel.kind == KernelKind::copy ? kernel.domain.length : replica_fact(*link, kernel));
    } else {
      entry.launch(call);
    }
  }

  const Executable& executable_;
  Needs needs_;
  Setting setting_;
  std::vector<void*> bindings_;
  std::vector<void*> addresses_;    ///< One for each of the plan's places,
  std::vector<Extent> extents_;     ///< and likewise.
  std::vector<std::string> names_;  ///< One for each kernel.
  std::vector<Segment> segments_;
  std::vector<Collective> collectives_;
  std::vector<ProductLaunch> products_;
  bool has_run_ = false;
  GraphExec graph_;
};

}  // namespace weft::detail::cuda
