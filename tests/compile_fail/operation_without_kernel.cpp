// expect: this operation has no `run_on_cpu`
// expect: Reverse
#include <string_view>
#include <weft/weft.hpp>

using namespace weft;

struct Reverse {
  static constexpr std::string_view name = "reverse";
  static constexpr graph::TensorTypes results(const graph::TensorTypes& x) { return {x[0]}; }
};

constexpr auto reverse = compile([](const Tensor<float, 4>& x) { return operation<Reverse{}>(x); });  // here

auto mistake(const Tensor<float, 4>& x) {
  return reverse(x);  // here
}
