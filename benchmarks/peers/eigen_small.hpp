// The workloads of ../small.hpp, with Eigen's matrices of fixed size.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <cstdint>
#include <span>

#include "../trial.hpp"

namespace bench::fixed {

template <int Rows, int Columns = Rows>
using Matrix = Eigen::Matrix<float, Rows, Columns>;

template <int Rows, int Columns>
Matrix<Rows, Columns> input(std::uint32_t seed, float scale = 1.f) {
  Matrix<Columns, Rows> transposed;
  fill(std::span(transposed.data(), transposed.size()), seed, scale);
  return transposed.transpose();
}

/// Eigen stores columns, so a transpose has its elements in the order of Weft's.
template <int Rows, int Columns>
Trial eager() {
  using Transposed = Matrix<Columns, Rows>;
  const Transposed a = input<Rows, Columns>(1).transpose();
  const Transposed b = input<Rows, Columns>(2).transpose();
  return repeated_trial([a, b, c = Transposed::Zero().eval()]() mutable {
    c = a + 2 * b;
    return &c;
  });
}

template <int States, int Measured>
struct KalmanFilter {
  using Gain = Matrix<States, Measured>;

  Matrix<States> f = 0.5f * Matrix<States>::Identity() + input<States, States>(1, 0.1f);
  Matrix<Measured, States> h = input<Measured, States>(2);
  Matrix<States> q = 0.1f * Matrix<States>::Identity();
  Matrix<Measured> r = Matrix<Measured>::Identity();
  Matrix<States, 1> x = input<States, 1>(3);
  Matrix<States> p = Matrix<States>::Identity();
  Matrix<Measured, 1> z = input<Measured, 1>(4);

  const auto* operator()() {
    x = f * x;
    p = f * p * f.transpose() + q;
    const Matrix<Measured, States> hp = h * p;
    const Matrix<Measured> s = hp * h.transpose() + r;
    // Up to four rows, Eigen has a formula for the inverse, which is its quickest way.
    const Gain gain = Measured <= 4 ? Gain(hp.transpose() * s.inverse()) : Gain(s.llt().solve(hp).transpose());
    x += gain * (z - h * x);
    p.noalias() -= gain * hp;
    return &x;
  }
};

}  // namespace bench::fixed
