// How much of each operand a kernel touches.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "weft/plan/view.hpp"

namespace weft::detail {

/// The addresses [first, second).
using AddressRun = std::pair<Index, Index>;

/// Appends runs that cover just the addresses which `layout` gives. They may overlap.
inline void append_runs(const Layout& layout, std::vector<AddressRun>& runs) {
  std::vector<std::pair<Index, Index>> digits;
  for (int i = 0; i < layout.digits; ++i) digits.emplace_back(layout.strides[i], layout.extents[i]);
  std::sort(digits.begin(), digits.end());

  // From the smallest stride up, a digit that leaves no gap lengthens the run. Each of the others repeats it.
  Index length = 1;
  Layout starts{layout.offset};
  for (const auto& [stride, extent] : digits) {
    if (stride <= length) {
      length += (extent - 1) * stride;
    } else {
      starts.append(extent, stride);
    }
  }
  for (Index i = 0; i < starts.size(); ++i) runs.emplace_back(starts.address(i), starts.address(i) + length);
}

inline Index distinct_addresses(std::vector<AddressRun> runs) {
  std::sort(runs.begin(), runs.end());
  Index count = 0;
  Index reached = 0;
  for (const auto& [first, end] : runs) {
    count += std::max<Index>(end - std::max(first, reached), 0);
    reached = std::max(reached, end);
  }
  return count;
}

/// How many elements a fused kernel reads through one slot. The indices of a take are not known here, so each counts as
/// another row, and the result can exceed the operand's size.
inline Index elements_read(const PlanView& plan, const Kernel& kernel, int slot) {
  std::vector<AddressRun> runs;
  Index taken = 0;
  for (const Instruction& step : plan.steps_of(kernel)) {
    if (step.slot != slot) continue;
    const Layout& layout = plan.layouts[step.layout];
    if (step.code == Code::take) {
      taken += layout.size();
    } else if (step.code == Code::pad) {
      runs.emplace_back(0, layout.extents[0] * layout.strides[0]);  // Every block of its source.
    } else {
      append_runs(layout, runs);
    }
  }
  return taken + distinct_addresses(std::move(runs));
}

}  // namespace weft::detail
