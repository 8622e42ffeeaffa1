// Attention and the layers of images under the transforms: derivatives of two orders against finite differences, and
// vmap against a loop.
#include <gtest/gtest.h>

#include <cmath>
#include <tuple>
#include <utility>

#include "support/decomposed.hpp"
#include "support/derivatives.hpp"

namespace {

using namespace weft;
using namespace test;

using Images = std::pair<Tensor<double, 1, 3, 4, 2>, Tensor<double, 2, 2, 1, 2>>;
using Tokens = std::pair<Tensor<double, 1, 5, 2>, Tensor<double, 5, 5>>;

constexpr auto of_images = [](const Images& x) {
  const Tensor enlarged = nn::convolve_transposed<nn::Window{.stride = 2, .groups = 2}>(x.first, x.second);
  return eval(sum(sin(nn::resize_bilinear<3, 9>(nn::max_pool<3, 2, 1>(enlarged)))));
};

constexpr auto of_tokens = [](const Tokens& x) {
  const nn::ScoreBias mask{x.second, nn::causal_mask<5>()};
  return eval(sum(sin(nn::attention<2, 0.25>(x.first, x.first, x.first, mask, nn::Training{Key{3}}))));
};

Images images(int seed) { return {reals<double, 1, 3, 4, 2>(seed), reals<double, 2, 2, 1, 2>(seed + 1)}; }
Tokens tokens(int seed) { return {reals<double, 1, 5, 2>(seed), reals<double, 5, 5>(seed + 1)}; }

template <class F, class X>
void expect_transforms(F /*f*/, const X& first, const X& second) {
  expect_derivatives([](const X& x) { return std::tuple(F{}(x), grad(F{})(x), jvp(F{})(x, x).second); }, first);

  const auto both = compile([](const X& a, const X& b) {
    const auto stacked = [](const auto& own, const auto& other) { return eval(stack<0>(own, other)); };
    const auto joined = [&](const X& own, const X& other) {
      return std::pair(stacked(own.first, other.first), stacked(own.second, other.second));
    };
    const auto slopes = [](const auto& x, const auto& w) { return grad(F{})(X(x, w)); };
    const auto [xs, ws] = joined(a, b);
    const auto sharing = [&](const auto& x) { return slopes(x, a.second); };
    return std::pair(std::pair(vmap(slopes)(xs, ws), vmap(sharing)(xs)),
                     std::pair(joined(grad(F{})(a), grad(F{})(b)), joined(grad(F{})(a), sharing(b.first))));
  });
  const auto [mapped, looped] = both(first, second);
  expect_same_trees(mapped, looped, 8);
}

TEST(Transforms, OfConvolutionPoolingAndResizing) { expect_transforms(of_images, images(1), images(3)); }
TEST(Transforms, OfAttention) { expect_transforms(of_tokens, tokens(1), tokens(3)); }

TEST(Transforms, ANanInTheSlopeOfAPixelThatLosesItsPoolIsMasked) {
  const auto slopes = compile(grad([](const Tensor<float, 1, 2, 2, 1>& x) { return sum(nn::max_pool<2>(sqrt(x))); }));
  expect_values(slopes(tabulate<float, 1, 2, 2, 1>([](Index i) { return i == 1 ? 4 : 0; })), {0, 0.25, 0, 0});
}

}  // namespace
