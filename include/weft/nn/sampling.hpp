// Chooses a language model's next token.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/tensor/control.hpp"
#include "weft/tensor/distributions.hpp"

namespace weft {
namespace nn {

/// The three apply in this order. They are tensors, so one build serves any values.
struct Sampling {
  Tensor<float> temperature = 1.f;  ///< Divides the logits. 0 takes the most likely token.
  Tensor<std::int32_t> top_k = 0;   ///< Keeps so many of the most likely tokens. 0 keeps all.
  Tensor<float> top_p = 1.f;        ///< Keeps the fewest whose probabilities add up to this.
};

}  // namespace nn

namespace detail {

struct SamplingCheckRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& temperature, const Var& top_k, const Var& top_p) {
    const Var holds = (temperature >= 0) & (temperature < infinity) & (top_k >= 0) & (top_p > 0) & (top_p <= 1);
    return build::provided(temperature, holds, Checked::sampling);
  }
};

/// In each row, the least bound for which the `weights` of the `gaps` up to it reach `goal`. Halving the range takes a
/// tenth of the time of sorting a vocabulary, and ends finer than the logits' rounding.
template <class Row>
constexpr auto least_bound(const Row& gaps, const auto& weights, const auto& goal) {
  const Tensor widest = max<-1>(gaps, keep_dims);
  const auto halve = [&](const auto& /*i*/, const auto& range) {
    const auto& [low, high] = range;
    const Tensor middle = (low + high) * 0.5;
    const Tensor is_enough = sum<-1>(where(gaps <= middle, weights, 0), keep_dims) >= goal;
    return std::pair(where(is_enough, low, middle), where(is_enough, middle, high));
  };
  return fori_loop<32>(halve, std::pair(zeros_like(widest), widest)).second;
}

template <class Logits>
constexpr auto draw_token(const Key& key, const Logits& logits, const nn::Sampling& sampling) {
  using T = typename Logits::value_type;
  constexpr T never_drawn = 128;  // As a float, exp(-128) is 0.
  const auto below_top = -elementwise<GapOp>(logits, max<-1>(logits, keep_dims));
  const Tensor gaps = minimum(below_top / operand<T>(sampling.temperature), never_drawn);

  const Tensor by_count = least_bound(gaps, ones<std::int32_t>(), sampling.top_k);
  const Tensor is_in_top_k = (gaps <= by_count) | (sampling.top_k == 0);
  const Tensor odds = where(is_in_top_k, exp(-gaps), 0);
  const Tensor by_mass = least_bound(gaps, odds, sum<-1>(odds, keep_dims) * operand<T>(sampling.top_p));
  const auto is_kept = is_in_top_k & ((gaps <= by_mass) | (sampling.top_p == 1));
  return eval(random::categorical(key, where(is_kept, -gaps, -infinity)));
}

}  // namespace detail

namespace nn {

/// A token for each row of `logits` [..., vocabulary], as int32 [...]. Tokens that tie at the edge of `top_k` or
/// `top_p` are all kept. Settings out of range throw.
template <Expression Logits>
constexpr auto sample(const Key& key, const Logits& logits, const Sampling& sampling) {
  static_assert(FloatElement<typename Logits::value_type> && Logits::rank > 0,
                "weft: sample needs float logits [..., vocabulary]");
  const Tensor wide = cast<detail::Compute<typename Logits::value_type>>(logits);
  const Tensor temperature = detail::make_expression<detail::SamplingCheckRule, float, Shape{}>(
      sampling.temperature, sampling.top_k, sampling.top_p);
  return cond(
      temperature > 0, [&] { return detail::draw_token(key, wide, sampling); }, [&] { return eval(argmax<-1>(wide)); });
}

}  // namespace nn
}  // namespace weft
