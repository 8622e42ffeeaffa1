// The order of a loop's iterations, for every executor.
#pragma once

#include "weft/ir/instance.hpp"

namespace weft::detail {

/// Calls `run(slice)` for each iteration of a loop with stacks of `length`. `control()` reads its first carry.
template <class Control, class Run>
constexpr void for_each_iteration(Repeat repeat, Index length, bool reversed, const Control& control, const Run& run) {
  const Index count = repeat == Repeat::counted ? Index{control()} : length;
  for (Index done = 0; repeat == Repeat::tested ? control() > 0 : done < count; ++done)
    run(reversed ? count - 1 - done : done);
}

}  // namespace weft::detail
