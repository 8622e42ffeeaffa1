// expect: cross_entropy needs logits [..., classes] and integer labels [...]
// expect: Tensor<float, 7, 3>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto loss_of = [](const Tensor<float, 7, 3>& logits, const Tensor<float, 7>& labels) {
  return mean(nn::cross_entropy(logits, labels));  // here
};

auto mistake(const Tensor<float, 7, 3>& a, const Tensor<float, 7>& b) { return compile(grad(loss_of))(a, b); }
