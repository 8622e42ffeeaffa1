// expect: the body of a loop must return a carry of the shapes and types that it was given
// expect: Tensor<float, 3>
// expect: Tensor<float, 6>
#include <utility>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto append = [](const auto& seen, const auto& x) { return std::pair(concatenate<0>(seen, x), None{}); };

auto mistake(const Tensor<float, 3>& first, const Tensor<float, 5, 3>& xs) {
  return scan(append, first, xs).first;  // here
}
