// The tiny tensors in plain Eigen, and the machine's ceilings. It answers the requests of ../serve.hpp.
#include <Eigen/Core>
#include <cstdint>
#include <memory>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/runtime/huge_pages.hpp>

#include "../../examples/support/run_main.hpp"
#include "../serve.hpp"
#include "ceilings.hpp"
#include "eigen_small.hpp"

namespace {

using Eigen::Index;
using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// In huge pages, as Weft's and NumPy's arrays are.
Rows input(Index rows, Index columns, std::uint32_t seed) {
  Rows values(rows, columns);
  weft::detail::prefer_huge_pages(values.data(), values.size() * sizeof(float));
  bench::fill(std::span(values.data(), values.size()), seed);
  return values;
}

/// Every call writes the same output, so none allocates it.
bench::Trial trial_of(auto kernel, Index rows, Index columns, const auto&... operands) {
  const auto output = std::make_shared<Rows>(rows, columns);
  kernel(*output, operands...);
  return {[=] { kernel(*output, operands...); }, bench::digest(std::span(output->data(), output->size()))};
}

/// `problem` is written like copy/500x777.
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
  if (family == "copy" && sizes.size() == 2)
    return trial_of(bench::scaled_copy<Rows>, sizes[0], sizes[1], input(sizes[0], sizes[1], 1));
  if (family == "read" && sizes.size() == 2) {
    return trial_of([](Rows& y, const Rows& x) { y(0, 0) = bench::read_all(x.data(), x.size()); }, 1, 1,
                    input(sizes[0], sizes[1], 1));
  }
  throw std::invalid_argument("weft: " + problem + " has no version in Eigen.");
}

}  // namespace

int main() {
  return support::run_main([] { bench::serve(prepare); });
}
