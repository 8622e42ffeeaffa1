// The kernels and the tiny tensors in plain Eigen, and the machine's ceilings. It answers the requests of ../serve.hpp.
#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "../../examples/support/run_main.hpp"
#include "../serve.hpp"
#include "ceilings.hpp"
#include "eigen_small.hpp"

namespace {

using Eigen::Index;
using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A row at a time, these vectorize and make their several passes in the nearest cache.

void bias_gelu(Rows& y, const Rows& x, const Rows& bias, const Rows& residual) {
  for (Index i = 0; i < x.rows(); ++i) {
    const auto v = x.row(i) + bias.row(0);
    y.row(i) = 0.5f * v * (1.f + (0.7978845608f * (v + 0.044715f * v.cube())).tanh()) + residual.row(i);
  }
}

void softmax(Rows& y, const Rows& x) {
  for (Index i = 0; i < x.rows(); ++i) {
    y.row(i) = (x.row(i) - x.row(i).maxCoeff()).exp();
    y.row(i) *= 1.f / y.row(i).sum();
  }
}

void layer_norm(Rows& y, const Rows& x, const Rows& scale, const Rows& shift) {
  for (Index i = 0; i < x.rows(); ++i) {
    const auto centred = x.row(i) - x.row(i).mean();
    y.row(i) = centred * (1.f / std::sqrt(centred.square().mean() + 1e-5f)) * scale.row(0) + shift.row(0);
  }
}

void matmul(Rows& y, const Rows& a, const Rows& b) { y.matrix().noalias() = a.matrix() * b.matrix(); }

Rows input(Index rows, Index columns, std::uint32_t seed) {
  Rows values(rows, columns);
  bench::fill(std::span(values.data(), values.size()), seed);
  return values;
}

/// Every call writes the same output, so none allocates it.
bench::Trial trial_of(auto kernel, Index rows, Index columns, const auto&... operands) {
  const auto output = std::make_shared<Rows>(rows, columns);
  kernel(*output, operands...);
  return {[=] { kernel(*output, operands...); }, bench::digest(std::span(output->data(), output->size()))};
}

/// `problem` is written like softmax/500x777.
bench::Trial prepare(const std::string& problem) {
  if (problem == "eager/6x6") return bench::fixed::eager<6, 6>();
  if (problem == "eager/5x7") return bench::fixed::eager<5, 7>();
  if (problem == "kalman/6x3") return bench::repeated_trial(bench::fixed::KalmanFilter<6, 3>());
  if (problem == "kalman/12x6") return bench::repeated_trial(bench::fixed::KalmanFilter<12, 6>());
  if (problem == "kalman/9x5") return bench::repeated_trial(bench::fixed::KalmanFilter<9, 5>());

  std::istringstream text(problem);
  std::string family;
  std::getline(text, family, '/');
  std::vector<Index> sizes;
  for (Index size = 0; text >> size && size > 0; text.ignore()) sizes.push_back(size);

  if (family == "fma" && sizes.size() == 1) {
    return trial_of([flops = sizes[0]](Rows& y) { y(0, 0) = bench::multiply_adds(flops); }, 1, 1);
  }
  if (family == "matmul" && sizes.size() == 3) {
    return trial_of(matmul, sizes[0], sizes[2], input(sizes[0], sizes[1], 1), input(sizes[1], sizes[2], 2));
  }
  if (sizes.size() == 2) {
    const Index rows = sizes[0];
    const Index width = sizes[1];
    const Rows x = input(rows, width, 1);
    if (family == "copy") return trial_of(bench::scaled_copy<Rows>, rows, width, x);
    if (family == "softmax") return trial_of(softmax, rows, width, x);
    if (family == "bias_gelu") return trial_of(bias_gelu, rows, width, x, input(1, width, 2), input(rows, width, 3));
    if (family == "layer_norm") return trial_of(layer_norm, rows, width, x, input(1, width, 2), input(1, width, 3));
  }
  throw std::invalid_argument("weft: " + problem + " has no version in Eigen.");
}

}  // namespace

int main() {
  return support::run_main([] { bench::serve(prepare); });
}
