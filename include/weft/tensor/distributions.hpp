// Random integers and permutations, and draws from distributions with parameters. A parameter is a number, or a tensor
// that broadcasts to the shape of the draw.
#pragma once

#include <cstdint>
#include <limits>

#include "weft/ops/check.hpp"
#include "weft/ops/primitives/sampling.hpp"
#include "weft/tensor/indexing.hpp"
#include "weft/tensor/random.hpp"
#include "weft/tensor/sorting.hpp"

namespace weft {
namespace detail {

/// 64 random bits for each element. Each `stream` of one key gives others, and none is a key that `split` gives.
constexpr Var random_words(const Var& key, const Shape& shape, std::uint64_t stream = 0) {
  return elementwise<FoldInOp>(elementwise<FoldInOp>(key, UINT64_MAX - 2 - stream),
                               build::iota(*key.graph, DType::u64, shape));
}

template <class T, class Sizes>
struct IntegerDrawRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& key, const Var& low, const Var& high) {
    constexpr std::int64_t most =
        sizeof(T) < 8 ? std::int64_t{1} << (8 * sizeof(T) % 64 - (std::is_signed_v<T> ? 1 : 0)) : 0;
    Var fits = low < high;
    if (most > 0) fits = fits & (low >= (std::is_signed_v<T> ? -most : 0)) & (high <= most);
    const Var first = build::cast(build::provided(low, fits, Checked::bounds), DType::u64);
    const Var offset = elementwise<BelowOp>(random_words(key, Sizes::shape), random_words(key, Sizes::shape, 1),
                                            build::cast(high, DType::u64) - first);
    return build::cast(first + offset, dtype_of<T>);
  }
};

template <Index Count>
struct PermutationRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& key) {
    return build::argsort(random_words(key, {1, {Count}}), 0, Count, false);
  }
};

/// The Gumbel-max method. The noise is largest where its uniform is near 0, and floats are finest there.
template <Index... Dims>
struct CategoricalRule {
  static constexpr Var lower(Graph& graph, const Var& key, const Var& logits) {
    const Var wide = build::widen(logits);
    const Var uniform =
        minimum((build::cast(RandomBitsRule<Dims...>::lower(graph, key), wide.type()) + 0.5) * 0x1p-32, 1 - 0x1p-24);
    constexpr AxisSet classes = 1U << (sizeof...(Dims) - 1);
    const Var gaps = elementwise<GapOp>(wide, build::reduce(wide, Reduction::max, 1U << (wide.shape().rank - 1)));
    const Var best = FirstExtreme<Reduction::max>::reduce(gaps - log(-log1p(-uniform)), classes);
    return build::reshape(best, reduced_shape(best.shape(), classes, false));
  }
};

/// Inverts the distribution function. It mirrors an interval above 0, since only the lower tail keeps its digits.
template <class T, Index... Dims>
struct TruncatedNormalRule {
  static constexpr Var lower(Graph& graph, const Var& key, const Var& given_low, const Var& high) {
    const Var low = build::provided(given_low, given_low < high, Checked::bounds);
    const Var mirrors = low > 0;
    const Var from = elementwise<NormalProbabilityOp>(where(mirrors, -high, low));
    const Var to = elementwise<NormalProbabilityOp>(where(mirrors, -low, high));
    const Var p = from + (to - from) * (UniformRule<double, Dims...>::lower(graph, key) + 0x1p-54);
    const Var x = elementwise<NormalQuantileOp>(clip(p, std::numeric_limits<double>::min(), 1 - 0x1p-53));
    return build::cast(clip(where(mirrors, -x, x), low, high), dtype_of<T>);
  }
};

constexpr Var log_gamma_draw(const Var& key, const Var& a, const Shape& shape, std::uint64_t stream) {
  return elementwise<LogGammaDrawOp>(random_words(key, shape, stream),
                                     build::provided(a, (a > 0) & isfinite(a), Checked::concentration));
}

template <class T, class Sizes>
struct GammaRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& key, const Var& a) {
    return build::cast(exp(log_gamma_draw(key, a, Sizes::shape, 0)), dtype_of<T>);
  }
};

/// x / (x + y) of two gamma draws, from their logarithms, since both may be too small to hold.
template <class T, class Sizes>
struct BetaRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& key, const Var& a, const Var& b) {
    return build::cast(sigmoid(log_gamma_draw(key, a, Sizes::shape, 0) - log_gamma_draw(key, b, Sizes::shape, 1)),
                       dtype_of<T>);
  }
};

/// The draw `Rule` of these parameters, each as elements of type `Held`.
template <class Rule, class T, class Held, class Sizes, class... Parameters>
constexpr auto draw(const Key& key, const Parameters&... parameters) {
  static_assert((broadcasts_to(Plain<Parameters>::shape, Sizes::shape) && ...),
                "weft: the parameters of a draw must broadcast to its shape, as in gamma<float, 3, 2>(key, a)");
  return make_expression<Rule, T, Sizes::shape>(key.bits, operand<Held>(parameters)...);
}

template <Index... Samples, class T, Index... Dims>
auto categorical_rule(const Tensor<T, Dims...>&) -> CategoricalRule<Samples..., Dims...>;

}  // namespace detail

namespace random {

/// Uniform on the integers in [low, high). It throws unless there are some, and `T` holds them all.
template <IntegerElement T = std::int32_t, Index... Dims, class Low, class High>
constexpr auto randint(const Key& key, const Low& low, const High& high) {
  static_assert(((std::is_integral_v<Low> || IntegerElement<typename detail::Plain<Low>::Element>) &&
                 (std::is_integral_v<High> || IntegerElement<typename detail::Plain<High>::Element>)),
                "weft: the bounds of randint are integers");
  using Bound = std::conditional_t<std::is_same_v<T, std::uint64_t>, T, std::int64_t>;
  return detail::draw<detail::IntegerDrawRule<T, Extents<Dims...>>, T, Bound, Extents<Dims...>>(key, low, high);
}

/// The int32 from 0 to `Count - 1`, in a random order.
template <Index Count>
constexpr auto permutation(const Key& key) {
  return detail::make_expression<detail::PermutationRule<Count>, std::int32_t, Extents<Count>::shape>(key.bits);
}

/// `x`, with its slices along the first axis in a random order.
template <Expression X>
constexpr auto permutation(const Key& key, const X& x) {
  return take(x, permutation<X::shape[detail::AxisOf<0, typename X::Sizes>::value]>(key));
}

/// A class for each row of `logits` [..., classes], with the probabilities `softmax(logits)`. The result is int32 of
/// the shape [Samples..., ...].
template <Index... Samples, Expression Logits>
constexpr auto categorical(const Key& key, const Logits& logits) {
  static_assert(FloatElement<typename Logits::value_type> && Logits::rank > 0,
                "weft: categorical needs float logits [..., classes]");
  using Rule = decltype(detail::categorical_rule<Samples...>(std::declval<typename Logits::Evaluated>()));
  return detail::make_expression<Rule, std::int32_t,
                                 Extents<Samples...>::shape.then(Logits::shape, 0, Logits::rank - 1)>(key.bits, logits);
}

/// Normal with mean 0 and variance 1, given that it lies in [low, high]. A bound may be infinite.
template <FloatElement T = float, Index... Dims>
constexpr auto truncated_normal(const Key& key, const auto& low, const auto& high) {
  return detail::draw<detail::TruncatedNormalRule<T, Dims...>, T, double, Extents<Dims...>>(key, low, high);
}

/// Gamma with concentration `a` and scale 1. It has a first derivative by `a`.
template <FloatElement T = float, Index... Dims>
constexpr auto gamma(const Key& key, const auto& a) {
  return detail::draw<detail::GammaRule<T, Extents<Dims...>>, T, double, Extents<Dims...>>(key, a);
}

/// Beta, whose mean is a / (a + b). It has first derivatives by both.
template <FloatElement T = float, Index... Dims>
constexpr auto beta(const Key& key, const auto& a, const auto& b) {
  return detail::draw<detail::BetaRule<T, Extents<Dims...>>, T, double, Extents<Dims...>>(key, a, b);
}

}  // namespace random
}  // namespace weft
