// expect: the body of a loop must return a carry of the shapes and types that it was given
// expect: Tensor<float, 3>
// expect: Tensor<double, 3>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto widen = [](const auto& /*i*/, const auto& x) { return cast<double>(x); };

auto mistake(const Tensor<float, 3>& first) {
  return fori_loop<5>(widen, first);  // here
}
