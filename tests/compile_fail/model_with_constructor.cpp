// expect: not a tree of tensors
// expect: Mlp
#include <weft/weft.hpp>

using namespace weft;

class Mlp {
 public:
  explicit Mlp(const Key& key) : head_(nn::init<nn::Linear<4, 3>>(key)) {}
  constexpr auto operator()(const auto& x) const { return head_(x); }

 private:
  nn::Linear<4, 3> head_;
};

auto mistake(const Mlp& model, const Tensor<float, 4>& x) {
  return compile([](const Mlp& m, const Tensor<float, 4>& input) { return m(input); })(model, x);  // here
}
