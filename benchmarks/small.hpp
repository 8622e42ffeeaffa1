// Tiny tensors, for which the cost of a call matters as much as the arithmetic.
#pragma once

#include <weft/linalg.hpp>

#include "inputs.hpp"

namespace bench {

template <Index Rows, Index Columns>
Trial eager() {
  auto evaluate = [a = input<Rows, Columns>(1), b = input<Rows, Columns>(2),
                   c = Tensor<float, Rows, Columns>()]() mutable {
    c = a + 2 * b;
    return &c;
  };
  return repeated_trial(evaluate);
}

template <Index States, Index Measured>
struct KalmanFilter {
  Tensor<float, States, States> transition;
  Tensor<float, Measured, States> observation;
  Tensor<float, States, States> process_noise;
  Tensor<float, Measured, Measured> sensor_noise;
};

/// One prediction and one update.
inline constexpr auto kalman_step = compile([](const auto& filter, auto& x, auto& p, const auto& z) {
  const auto& [f, h, q, r] = filter;
  x = matmul(f, x);
  p = matmul(matmul(f, p), transpose(f)) + q;
  const Tensor hp = matmul(h, p);
  const Tensor gain = transpose(linalg::cholesky_solve(linalg::cholesky(matmul(hp, transpose(h)) + r), hp));
  x += matmul(gain, z - matmul(h, x));
  p -= matmul(gain, hp);
});

template <Index States, Index Measured>
Trial kalman() {
  const KalmanFilter<States, Measured> filter{0.5f * eye<float, States>() + input<States, States>(1, 0.1f),
                                              input<Measured, States>(2), 0.1f * eye<float, States>(),
                                              eye<float, Measured>()};
  auto step = [filter, x = input<States>(3), p = Tensor(eye<float, States>()), z = input<Measured>(4)]() mutable {
    kalman_step(filter, x, p, z);
    return &x;
  };
  return repeated_trial(step);
}

}  // namespace bench
