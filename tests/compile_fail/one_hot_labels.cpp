// expect: cross_entropy needs logits [..., classes] and integer labels [...]
// expect: Tensor<float, 7, 3>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto loss_of = [](const Tensor<float, 7, 3>& logits, const Tensor<float, 7, 3>& one_hot) {
  return mean(nn::cross_entropy(logits, one_hot));  // here
};

auto mistake(const Tensor<float, 7, 3>& a, const Tensor<float, 7, 3>& b) { return compile(grad(loss_of))(a, b); }
