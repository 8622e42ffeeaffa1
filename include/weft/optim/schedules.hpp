// Learning-rate schedules. Each is a tree, and so an argument of a step: `adam.learning_rate = schedule(adam.step)`.
#pragma once

#include <cstdint>
#include <numbers>

#include "weft/tensor/elementwise.hpp"

namespace weft::optim {

/// Rises linearly, to reach `peak` in update number `steps`, and stays there.
struct Warmup {
  Tensor<float> peak;
  Tensor<std::int64_t> steps;

  /// The rate of the update that follows `step` others.
  template <Expression Step>
  constexpr Tensor<float> operator()(const Step& step) const {
    return peak * minimum(cast<float>(step + 1) / cast<float>(steps), 1);
  }
};

/// After a warm-up, falls along half a cosine from `peak`, to reach `last` once there have been `steps` updates in all.
struct Cosine {
  Tensor<float> peak;
  Tensor<std::int64_t> steps;
  Tensor<std::int64_t> warmup_steps = 0;
  Tensor<float> last = 0.f;

  template <Expression Step>
  constexpr Tensor<float> operator()(const Step& step) const {
    const Tensor left = clip(cast<float>(steps - step) / cast<float>(maximum(steps - warmup_steps, 1)), 0, 1);
    const Tensor done = clip(cast<float>(step - warmup_steps) / cast<float>(maximum(steps - warmup_steps, 1)), 0, 1);
    // (1 + cos) / 2 would cancel near the end, and its complement near the start.
    const Tensor nearest = square(sin(std::numbers::pi / 2 * minimum(left, done)));
    const Tensor falling = where(done <= left, peak + (last - peak) * nearest, last + (peak - last) * nearest);
    return where(step < warmup_steps, Warmup{peak, warmup_steps}(step), falling);
  }
};

}  // namespace weft::optim
