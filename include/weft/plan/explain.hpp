// A plan in figures and in words.
#pragma once

#include <iosfwd>
#include <string>

#include "weft/plan/describe.hpp"
#include "weft/plan/graphviz.hpp"

namespace weft {

/// What `explain` returns. Its figures are compile-time constants, and streaming it prints one line for each launch.
struct Explanation {
  int kernels = 0;           ///< Launched by one call, not counting collectives.
  int distinct_kernels = 0;  ///< Compiled for them: equal layers share theirs.
  int collectives = 0;
  Index workspace_bytes = 0;

  constexpr explicit Explanation(const detail::PlanView& plan) : workspace_bytes(plan.workspace_bytes), plan_(plan) {
    const auto is_collective = [](const detail::Kernel& kernel) {
      return kernel.kind == detail::KernelKind::collective;
    };
    for (const detail::Launch& launch : plan.launches) ++(is_collective(kernel_of(launch)) ? collectives : kernels);
    for (const detail::Kernel& kernel : plan.kernels) distinct_kernels += is_collective(kernel) ? 0 : 1;
  }

  std::string text() const {
    std::string lines =
        detail::text("kernels: ", kernels, " (", distinct_kernels, " distinct), collectives: ", collectives,
                     ", workspace: ", workspace_bytes, " bytes\n");
    int number = 0;
    for (const detail::Launch& launch : plan_.launches) {
      lines += detail::text(number++, ". ", describe(plan_, kernel_of(launch)), "\n     ",
                            describe_places(plan_, launch), "\n");
    }
    return lines;
  }

  /// The launches and what flows between them, in the language of Graphviz's `dot`.
  std::string graphviz() const { return detail::graphviz_of(plan_); }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Explanation& plan) {
    return out << plan.text();
  }

 private:
  constexpr const detail::Kernel& kernel_of(const detail::Launch& launch) const { return plan_.kernels[launch.kernel]; }

  detail::PlanView plan_;
};

}  // namespace weft
