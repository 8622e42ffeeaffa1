// expect: grad reached an operation that has no `derivative`
// expect: Reverse
#include <string_view>
#include <weft/weft.hpp>

using namespace weft;

struct Reverse {
  static constexpr std::string_view name = "reverse";
  static constexpr graph::TensorTypes results(const graph::TensorTypes& x) { return {x[0]}; }
  static void run_on_cpu(auto x, auto y) {
    for (Index i = 0; i < x.size(); ++i) y[i] = x[x.size() - 1 - i];
  }
};

constexpr auto loss = [](const Tensor<float, 4>& x) { return sum(x * operation<Reverse{}>(x)); };

auto mistake(const Tensor<float, 4>& x) {
  return compile(grad(loss))(x);  // here
}
