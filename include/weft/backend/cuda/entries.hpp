// Picks the GPU kernel for each kernel of a plan.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "weft/backend/cuda/bundle.hpp"
#include "weft/backend/cuda/column_kernel.hpp"
#include "weft/backend/cuda/cumulative_kernel.hpp"
#include "weft/backend/cuda/map_kernel.hpp"
#include "weft/backend/cuda/plain_gemm.hpp"
#include "weft/backend/cuda/plain_kernels.hpp"
#include "weft/backend/cuda/row_kernel.hpp"
#include "weft/backend/cuda/scatter_kernel.hpp"
#include "weft/backend/cuda/serial_kernel.hpp"
#include "weft/backend/cuda/sort_kernel.hpp"
#include "weft/backend/cuda/tiled_kernel.hpp"
#include "weft/backend/cuda/user_kernel.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cuda {

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr auto kernel_for(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*fused*/) {
  if constexpr (Kind != KernelKind::reduction && transposition_in<Steps...>.rows > 0) {
    return TiledKernel<Outer * Length * Inner, SlotCount, Steps...>{};
  } else if constexpr (Kind != KernelKind::reduction) {
    return MapKernel<Outer * Length * Inner, SlotCount, Steps...>{};
  } else if constexpr (Inner == 1) {
    return RowKernel<Outer, Length, SlotCount, Steps...>{};
  } else {
    return ColumnKernel<Outer, Length, Inner, SlotCount, Steps...>{};
  }
}

template <class Program, int Number>
using KernelFor = decltype(kernel_for(typename FusedKernel<Program, Number>::Type{}));

template <int Number, class K>
Bundled<Number, K> bundled_as(K /*kernel*/);

constexpr bool converts_argument(const PlanView& plan, const Launch& launch) {
  const auto steps = plan.steps_of(plan.kernel_of(launch));
  return steps.size() == 2 && steps[0].code == Code::load && steps[1].code == Code::cast &&
         steps[0].type != steps[1].type && plan.places_of(launch)[0].binding != workspace_binding;
}

/// For each kernel, whether it is a small map that updates an argument, or one that only converts an argument. Those
/// come in long series. One such launch alone is not worth a bundle, and neither are those of a loop, which depend on
/// each other.
template <class Program>
inline constexpr auto bundled = [] {
  const PlanView plan = view_of<Program>();
  std::array<bool, kernel_count<Program> + 1> chosen{};
  int launches = 0;
  for (const Launch& launch : plan.launches) {
    const Kernel& kernel = plan.kernel_of(launch);
    const bool small = kernel.domain.size() <= Bundle::largest_kernel && kernel.slots <= Bundle::most_slots;
    if (!kernel.is_launched || kernel.kind != KernelKind::map || kernel.rows > 0 ||
        !((small && launch.updates) || converts_argument(plan, launch)))
      continue;
    chosen[launch.kernel] = true;
    ++launches;
  }
  for (const Kernel& loop : plan.kernels) {
    if (loop.iterations == 0) continue;
    for (const Launch& launch : plan.launches_of(loop)) launches -= std::exchange(chosen[launch.kernel], false) ? 1 : 0;
  }
  return launches > 1 ? chosen : decltype(chosen){};
}();

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr auto plain_gemm_of(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*fused*/) {
  return launch_plain_gemm<typename LeftStep<Steps...>::Type, typename ProductStep<Steps...>::Type>;
}

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr Entry shard_entry(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*fused*/) {
  return {.launch = launch_on_shard<MapKernel<Length, SlotCount, Steps...>>};
}

template <class Words, class Result>
constexpr Entry entry_of(Whole<ReplicaFact, Words, Result> kernel) {
  return {.launch = launch_replica_fact<decltype(kernel)>};
}

template <class Op, class Words, class... Slots>
  requires(Op::is_foreign)
constexpr Entry entry_of(Whole<Op, Words, Slots...> kernel) {
  return LibraryKernel<Op>::entry(kernel);
}

template <class Program, int Number>
constexpr Entry entry_of() {
  constexpr Kernel k = kernel_of<Program, Number>;
  Entry entry;
  if constexpr (!k.is_launched) {
    return entry;
  } else if constexpr (k.is_serial) {
    entry = serial_entry<k.slots>(typename SerialKernel<Program, Number>::Type{});
  } else if constexpr (k.kind == KernelKind::map && k.rows > 0) {
    entry = shard_entry(typename FusedKernel<Program, Number>::Type{});
  } else if constexpr (bundled<Program>[Number]) {
    entry.bundled_blocks = static_cast<int>(KernelFor<Program, Number>::blocks);
  } else if constexpr (is_fused(k.kind)) {
    entry = entry_for(kernel_for(typename FusedKernel<Program, Number>::Type{}));
    if constexpr (k.kind == KernelKind::product)
      entry.plain_gemm = plain_gemm_of(typename FusedKernel<Program, Number>::Type{});
    if constexpr (k.kind == KernelKind::product && k.domain.outer > 1) entry.list = launch_list<const void*>;
  } else if constexpr (k.kind == KernelKind::operation) {
    entry = entry_of(typename WholeKernel<Program, Number>::Type{});
  } else if constexpr (k.kind == KernelKind::copy) {
    entry.copy = launch_copy<1>;
  } else {
    static_assert(k.kind == KernelKind::collective || k.kind == KernelKind::body);
  }
  return entry;
}

template <class... Choices>
void launch_bundle(const Bundle& bundle, cudaStream_t stream) {
  launch(bundle_kernel<Choices...>, bundle.blocks, block_threads, stream, bundle);
}

using BundleLauncher = void (*)(const Bundle&, cudaStream_t);

template <class Program, int Number = 0, class... Choices>
constexpr BundleLauncher bundle_launcher() {
  if constexpr (Number == kernel_count<Program>) {
    if constexpr (sizeof...(Choices) > 0) return launch_bundle<Choices...>;
    return nullptr;
  } else if constexpr (bundled<Program>[Number]) {
    return bundle_launcher<Program, Number + 1, Choices...,
                           decltype(bundled_as<Number>(KernelFor<Program, Number>{}))>();
  } else {
    return bundle_launcher<Program, Number + 1, Choices...>();
  }
}

/// One or two kernels are launched as quickly without one.
constexpr bool is_worth_a_graph(const PlanView& plan) {
  const auto is_collective = [](const Kernel& kernel) { return kernel.kind == KernelKind::collective; };
  return plan.launches_of_a_run() > 2 || plan.main.risks.needs_host ||
         std::any_of(plan.kernels.begin(), plan.kernels.end(), is_collective);
}

/// What moves a step's arguments to and from fixed addresses, in launches that each fill the 4 KiB of a kernel's
/// arguments. Only a plan that is replayed has it.
struct Copier {
  void (*launch)(std::span<const Transfer>, const int* permit, cudaStream_t) = nullptr;
  void (*load)() = nullptr;
};

template <bool Wanted, int Capacity = 128>
constexpr Copier copier() {
  if constexpr (Wanted) return {launch_copies<Capacity>, load_copies<Capacity>};
  return {};
}

/// Only a plan with a loop has slices to copy, and only one with shards has blocks to pad.
template <bool Wanted, int Capacity = 1>
constexpr auto slice_copier() -> decltype(Entry::copy) {
  if constexpr (Wanted) return launch_copy<Capacity>;
  return nullptr;
}

constexpr bool has_loop(const PlanView& plan) {
  return std::any_of(plan.kernels.begin(), plan.kernels.end(),
                     [](const Kernel& kernel) { return kernel.iterations > 0 && kernel.is_walked(); });
}

/// A plan with its device code.
struct Executable {
  PlanView plan;
  const Entry* entries;
  BundleLauncher launch_bundle;
  Copier copier;
  decltype(Entry::copy) copy_slice;
};

/// A graph holds every iteration of a loop that the host does not step, at a few hundred bytes for each launch.
inline constexpr Index most_launches = 1 << 22;

constexpr Index recorded_launches(const PlanView& plan, std::span<const Launch> routine) {
  Index total = 0;
  for (const Launch& launch : routine) {
    const Kernel& kernel = plan.kernel_of(launch);
    total += kernel.is_walked()
                 ? (kernel.needs_host ? 1 : kernel.runs()) * recorded_launches(plan, plan.launches_of(kernel))
                 : 1;
  }
  return total;
}

template <class Program, int... Numbers>
const Executable& executable_of(std::integer_sequence<int, Numbers...> /*kernels*/) {
  static constexpr PlanView plan = view_of<Program>();
  static_assert(recorded_launches(plan, plan.main_launches()) <= most_launches,
                "weft: a step on a GPU launches at most 4,194,304 kernels; run a shorter scan several times");
  static constexpr Entry entries[] = {entry_of<Program, Numbers>()..., {}};
  static constexpr Executable executable{plan, entries, bundle_launcher<Program>(), copier<is_worth_a_graph(plan)>(),
                                         slice_copier<has_loop(plan) || plan.shard_axis != 0>()};
  return executable;
}

}  // namespace weft::detail::cuda
