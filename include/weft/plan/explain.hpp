// A plan in figures and in words.
#pragma once

#include <iosfwd>
#include <string>

#include "weft/plan/graphviz.hpp"
#include "weft/plan/listing.hpp"

namespace weft {

/// What `explain` returns. Its figures are compile-time constants, and streaming it prints each launch.
struct Explanation {
  Index kernels = 0;  ///< Launched by one call, if each loop runs its most iterations. Collectives are not counted.
  int distinct_kernels = 0;  ///< Compiled for them: equal layers share theirs.
  Index collectives = 0;
  Index workspace_bytes = 0;

  constexpr explicit Explanation(const detail::PlanView& plan)
      : workspace_bytes(plan.main.workspace_bytes), plan_(plan) {
    using detail::KernelKind;
    const auto is_collective = [&](int kernel) { return plan.kernels[kernel].kind == KernelKind::collective ? 1 : 0; };
    collectives = plan.total(is_collective);
    kernels = plan.launches_of_a_run() - collectives;
    for (const detail::Kernel& kernel : plan.kernels)
      distinct_kernels += kernel.is_launched && kernel.kind != KernelKind::collective && !kernel.is_walked() ? 1 : 0;
  }

  /// All that one replica needs for a call: its part of the arguments that the function uses, the results, the
  /// workspace, and the shards that it computes. If values are fully sharded along an axis that has no size, pass its
  /// `shards`.
  constexpr Index bytes_per_replica(int shards = 0) const {
    detail::PlanView plan = plan_;
    if (shards > 0) plan.shards = shards;
    detail::List<Index> bytes(plan.bindings);
    for (const detail::Launch& launch : plan.main_launches()) {
      for (const detail::Place& place : plan.places_of(launch)) {
        if (place.binding != detail::workspace_binding) bytes[place.binding] = place.among(plan.shards).bytes();
      }
    }
    Index total = workspace_bytes;
    for (const Index own : bytes) total += own;
    return total;
  }

  /// A body is shown where it first runs. As a template, this is compiled only where it is used.
  template <class Unused = void>
  std::string text() const {
    std::string words =
        detail::text("kernels: ", kernels, " (", distinct_kernels, " distinct), collectives: ", collectives,
                     ", workspace: ", workspace_bytes, " bytes\n");
    const auto lines = detail::Listing<Unused>(plan_).lines;
    for (auto line = lines.begin(); line != lines.end();) {
      const auto first =
          std::find_if(lines.begin(), line, [&](const auto& other) { return other.kernel == line->kernel; });
      const bool repeats = line->kernel->kind == detail::KernelKind::body && first != line;
      const std::string indent(2 * static_cast<std::size_t>(line->depth), ' ');
      words += detail::text(indent, line->number, ". ", describe(plan_, *line->kernel),
                            describe_traffic(plan_, *line->kernel, plan_.places_of(*line->launch)),
                            repeats ? ", as in " + first->number : "", line->owner.empty() ? "" : "  # ", line->owner,
                            "\n", indent, "     ", describe(plan_, line->places), "\n");
      const int depth = line++->depth;
      while (repeats && line != lines.end() && line->depth > depth) ++line;
    }
    return words;
  }

  /// The launches and what flows between them, in the language of Graphviz's `dot`. A loop or a call is one box.
  std::string graphviz() const { return detail::graphviz_of(plan_); }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Explanation& plan) {
    return out << plan.text<std::void_t<Traits>>();
  }

 private:
  detail::PlanView plan_;
};

}  // namespace weft
