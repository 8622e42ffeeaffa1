// expect: vmap would lose this operation's `derivative` or `fail_at`
// expect: RoundStraightThrough
#include <string_view>
#include <weft/weft.hpp>

using namespace weft;

struct RoundStraightThrough {
  static constexpr std::string_view name = "round straight through";
  static constexpr graph::TensorTypes results(const graph::TensorTypes& x) { return {x[0]}; }
  static constexpr graph::Vars decompose(const graph::Vars& x) { return {floor(x[0] + 0.5)}; }
  static constexpr graph::Vars derivative(const graph::Vars& g, const graph::Vars&, const graph::Vars&) { return g; }
};

constexpr auto rounded = [](const Tensor<float, 4>& x) { return operation<RoundStraightThrough{}>(x); };

auto mistake(const Tensor<float, 3, 4>& rows) {
  return compile(vmap(rounded))(rows);  // here
}
