// Gives fixed addresses to the arguments and results of a step that keep moving, so that its graph can be replayed.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "weft/backend/cuda/entries.hpp"
#include "weft/plan/workspace.hpp"

namespace weft::detail::cuda {

/// A binding that is relayed is copied to memory of the relay's own before the step, and back if the step writes it.
/// That begins once its moves have cost a few replays, and ends when it has settled.
class Relay {
 public:
  explicit Relay(const Executable& executable)
      : executable_(executable),
        bindings_(static_cast<std::size_t>(executable.plan.bindings)),
        launches_(executable.plan.launches_of_a_run()) {
    for (const Launch& launch : executable.plan.main_launches()) {
      for (const Place& place : executable.plan.places_of(launch)) {
        if (place.binding == workspace_binding) continue;
        Binding& binding = bindings_[place.binding];
        binding.bytes = place.among(executable.plan.shards).bytes();
        // A launch that a failed check forbids leaves an argument as it came.
        const bool is_read = !binding.goes_out && (!place.written || place.in_place);
        binding.comes_in = binding.comes_in || is_read || place.binding < executable.plan.arguments;
      }
      for (const Place& place : executable.plan.places_of(launch)) {
        if (place.written && place.binding != workspace_binding) bindings_[place.binding].goes_out = true;
      }
    }
  }

  /// The addresses on which to run the step, in place of those `given`. One that the step never uses is null.
  std::span<void* const> redirect(void* const* given, const Memory& memory) {
    addresses_.clear();
    inward_.clear();
    outward_.clear();
    for (Binding& binding : bindings_) {
      void* const own = binding.bytes > 0 ? *given : nullptr;
      ++given;
      binding.moved = std::exchange(binding.address, own) != own;
      binding.is_unaligned = binding.is_unaligned || reinterpret_cast<std::uintptr_t>(own) % widest_access != 0;
      if (binding.is_unaligned && !binding.fixed) binding.fixed.emplace();
      void* const used = binding.fixed ? binding.fixed->reserve(binding.bytes, memory) : own;
      const auto bytes = static_cast<std::size_t>(binding.bytes);
      if (binding.fixed && binding.comes_in) inward_.push_back({used, own, bytes});
      if (binding.fixed && binding.goes_out) outward_.push_back({own, used, bytes});
      addresses_.push_back(used);
    }
    return addresses_;
  }

  void copy_in(cudaStream_t stream) const { copy(inward_, stream); }
  void copy_out(cudaStream_t stream) const { copy(outward_, stream); }

  /// After the step, decides what to relay in the next. `missed` says that the step would have been
  /// replayed, but that no recording had its addresses.
  void learn(bool missed) {
    Index copied = 0;
    for (Binding& binding : bindings_) {
      binding.history = binding.history << 1 | (binding.moved && (missed || binding.fixed) ? 1U : 0U);
      if (binding.keeps_moving()) copied += binding.bytes * (binding.comes_in && binding.goes_out ? 2 : 1);
    }
    const bool pays = copied <= launches_ * bytes_worth_a_launch;
    for (Binding& binding : bindings_) {
      if (!binding.is_unaligned && (!pays || !binding.keeps_moving())) {
        binding.fixed.reset();
      } else if (!binding.fixed) {
        binding.fixed.emplace();
      }
    }
  }

 private:
  /// A GPU copies about this much in the time that the host takes over one launch. A step that would have to copy more
  /// is launched kernel by kernel, and its kernels are then long enough for the host to stay ahead.
  static constexpr Index bytes_worth_a_launch = Index{2} << 20;

  struct Binding {
    Index bytes = 0;
    bool comes_in = false;
    bool goes_out = false;
    bool is_unaligned = false;  ///< A slice that was once where no kernel can read it is always relayed.
    void* address = nullptr;    ///< In the last call,
    bool moved = false;         ///< and whether it had another in the call before.
    /// A bit for each of the last 64 calls, which is set if it had moved and no recording could have followed it.
    std::uint64_t history = 0;
    std::optional<Workspace> fixed;  ///< Its copy, while it is relayed.

    /// Tensors that take turns among up to three addresses, as results do, get a recording for each instead.
    bool keeps_moving() const { return std::popcount(history) > 3; }
  };

  void copy(std::span<const Transfer> transfers, cudaStream_t stream) const {
    if (!transfers.empty()) executable_.copier.launch(transfers, nullptr, stream);
  }

  const Executable& executable_;
  std::vector<Binding> bindings_;
  Index launches_;
  std::vector<void*> addresses_;
  std::vector<Transfer> inward_;
  std::vector<Transfer> outward_;
};

}  // namespace weft::detail::cuda
