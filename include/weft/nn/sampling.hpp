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

/// In each row, the least bound for which the `weights` of the `gaps` up to it reach `goal`. Halving the range needs no
/// sort, and 32 halvings end finer than the logits' rounding.
template <class Rows, class Bound>
constexpr Bound least_bound(const Rows& gaps, const Rows& weights, const Bound& goal) {
  using Range = std::pair<Bound, Bound>;
  const auto halve = [&](const LoopIndex& /*i*/, const Range& range) {
    const Bound middle = (range.first + range.second) * 0.5;
    const Tensor is_enough = sum<-1>(where(gaps <= middle, weights, 0), keep_dims) >= goal;
    return Range(where(is_enough, range.first, middle), where(is_enough, middle, range.second));
  };
  const Range whole(Bound(), max<-1>(gaps, keep_dims));
  return fori_loop<32>(halve, whole).second;
}

/// The logits over the temperature, with minus infinity for those that top-k and top-p leave out.
template <class Logits>
constexpr Logits truncated(const Logits& logits, const nn::Sampling& sampling) {
  using T = typename Logits::value_type;
  constexpr T never_drawn = 128;  // As a float, exp(-128) is 0.
  const auto below_top = -elementwise<GapOp>(logits, max<-1>(logits, keep_dims));
  const Tensor gaps = minimum(below_top / operand<T>(sampling.temperature), never_drawn);

  using Bound = decltype(eval(max<-1>(logits, keep_dims)));
  const Logits one_each = Logits() + 1;
  const Bound count = Bound() + cast<T>(sampling.top_k);
  const Tensor is_in_top_k = (gaps <= least_bound(gaps, one_each, count)) | (sampling.top_k == 0);
  const Tensor odds = where(is_in_top_k, exp(-gaps), 0);
  const Bound mass = sum<-1>(odds, keep_dims) * operand<T>(sampling.top_p);
  const Bound by_mass = least_bound(gaps, odds, mass);
  const auto is_kept = is_in_top_k & ((gaps <= by_mass) | (sampling.top_p == 1));
  return where(is_kept, -gaps, -infinity);
}

/// `draw(logits)` is `random::categorical`, with whatever keys the caller has.
template <class Logits, class Draw>
constexpr auto sample_with(const Logits& logits, const nn::Sampling& sampling, const Draw& draw) {
  const Tensor wide = cast<Compute<typename Logits::value_type>>(logits);
  const Tensor temperature =
      make_expression<SamplingCheckRule, float, Shape{}>(sampling.temperature, sampling.top_k, sampling.top_p);
  return cond(
      temperature > 0, [&] { return eval(draw(truncated(wide, sampling))); }, [&] { return eval(argmax<-1>(wide)); });
}

}  // namespace detail

namespace nn {

/// A token for each row of `logits` [..., vocabulary], as int32 [...]. Tokens that tie at the edge of `top_k` or
/// `top_p` are all kept. Settings out of range throw.
template <Expression Logits>
constexpr auto sample(const Key& key, const Logits& logits, const Sampling& sampling) {
  static_assert(FloatElement<typename Logits::value_type> && Logits::rank > 0,
                "weft: sample needs float logits [..., vocabulary]");
  return detail::sample_with(logits, sampling, [&](const auto& kept) { return random::categorical(key, kept); });
}

}  // namespace nn
}  // namespace weft
