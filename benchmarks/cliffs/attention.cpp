// The sweep of attention.
#include <tuple>

#include "sweep.hpp"

namespace bench {
namespace {

constexpr Index heads = 4;

struct Attend {
  template <class X>
  constexpr auto operator()(const X& x) const {
    if constexpr (std::tuple_size_v<X> == 3) {
      return nn::attention<heads>(std::get<0>(x), std::get<1>(x), std::get<2>(x));
    } else {
      return nn::attention<heads>(std::get<0>(x), std::get<1>(x), std::get<2>(x), nn::ScoreBias{std::get<3>(x)});
    }
  }
};

template <Index Batch, Index Queries, Index Keys, Index Width, class T = float>
auto operands() {
  const auto keys = typed_input<T, Batch, Keys, heads * Width>();
  return std::tuple(typed_input<T, Batch, Queries, heads * Width>(), keys, keys);
}

template <Index Batch, Index Queries, Index Keys, Index Width, class T = float>
Case forward() {
  return case_of("forward", 2 * Batch * heads * Queries * Keys * Width, Attend{},
                 operands<Batch, Queries, Keys, Width, T>());
}

template <Index Batch, Index Queries, Index Keys, Index Width>
Case gradient() {
  return case_of("gradient", 6 * Batch * heads * Queries * Keys * Width, with_gradient<Attend>,
                 operands<Batch, Queries, Keys, Width>());
}

template <Index Tokens>
Case biased() {
  return case_of(
      "biased gradient", 6 * heads * Tokens * Tokens * 64, with_gradient<Attend>,
      std::tuple_cat(operands<1, Tokens, Tokens, 64>(), std::tuple(typed_input<float, 1, heads, Tokens, Tokens>())));
}

template <Index Tokens>
Case dropped() {
  constexpr auto f = [](const auto& x, const Key& key) {
    return nn::attention<heads, 0.1>(std::get<0>(x), std::get<1>(x), std::get<2>(x), None{}, nn::Training{key});
  };
  return case_of("dropout", 2 * heads * Tokens * Tokens * 64, f, operands<1, Tokens, Tokens, 64>(), Key{1});
}

const Sweep sweeps[] = {
    {"attention: tokens",
     {forward<4, 1, 1024, 64>, forward<4, 4, 1024, 64>, forward<4, 5, 1024, 64>, forward<4, 1024, 3, 64>,
      forward<256, 5, 5, 64>, forward<64, 17, 17, 64>, forward<8, 65, 65, 64>, forward<1, 2048, 2048, 64>,
      gradient<4, 1, 1024, 64>, gradient<64, 17, 17, 64>, gradient<1, 1024, 1024, 64>}},
    {"attention: heads and options",
     {forward<1, 512, 512, 8>, forward<1, 512, 512, 20>, forward<1, 512, 512, 64>, forward<1, 512, 512, 256>,
      forward<1, 512, 512, 64, double>, forward<1, 512, 512, 64, bfloat16>, biased<512>, dropped<512>}},
};

}  // namespace
}  // namespace bench
