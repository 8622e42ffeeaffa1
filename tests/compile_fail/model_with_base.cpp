// expect: a tree cannot have a base class
// expect: Mlp
#include <weft/weft.hpp>

using namespace weft;

struct Module {
  Tensor<bool> training;
};
struct Mlp : Module {
  nn::Linear<4, 3> head;
};

auto mistake(const Mlp& model) {
  return compile([](const Mlp& m) { return m.head.bias; })(model);  // here
}
