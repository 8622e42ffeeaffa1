// expect: grad reached a while_loop with no bound
// expect: Tensor<float, 3>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto loss = [](const Tensor<float, 3>& first) {
  return sum(while_loop([](const auto& x) { return sum(x) > 1; }, [](const auto& x) { return x / 2; }, first));
};

auto mistake(const Tensor<float, 3>& x) {
  return compile(grad(loss))(x);  // here
}
