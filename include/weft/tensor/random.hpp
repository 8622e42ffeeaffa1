// Counter-based random numbers: each element is a pure function of a key and its position.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "weft/ops/random.hpp"
#include "weft/tensor/composite.hpp"
#include "weft/tensor/creation.hpp"

namespace weft {

/// The seed of a draw, as in `Key{42}`. The same key gives the same numbers, so derive a new one for each draw.
struct Key {
  Tensor<std::uint64_t> bits;
};

namespace detail {

/// `random::fold_in` on a key's bits.
inline std::uint64_t fold_in_bits(std::uint64_t key, std::uint64_t number) {
  return FoldInOp::value<1>(key, number)[0];
}

/// Outside a compiled function this is one call on the host. Assigning the expression instead would plan and compile a
/// kernel in every program that initializes a model.
template <class Bits>
constexpr Bits folded_in(const Bits& bits, std::uint64_t number) {
  if (!WEFT_TRACING) return fold_in_bits(bits.item(), number);
  Bits folded;
  const auto expression = elementwise<FoldInOp>(bits, number);
  Internals::trace(folded) = Internals::trace(expression);
  return folded;
}

template <Index... Dims>
struct RandomBitsRule {
  static_assert(Extents<Dims...>::shape.size() <= Index{1} << 32, "weft: one key gives at most 2^32 numbers; split it");

  static constexpr Shape shape = Extents<Dims...>::shape;

  static constexpr Var lower(Graph& /*graph*/, const Var& key) { return build::random_bits(key, shape); }
};

/// Keeps as many bits as `T` holds exactly, so that the result is below 1 and the same everywhere.
template <class T, Index... Dims>
struct UniformRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& key) {
    constexpr int digits = std::numeric_limits<T>::digits;
    constexpr DType type = compute_type(dtype_of<T>);
    const auto draw = [&](const Var& from, int bits) {
      return build::random_fraction(from, RandomBitsRule<Dims...>::shape, bits, type);
    };
    if constexpr (digits < 32) {
      return build::cast(draw(key, digits), dtype_of<T>);
    } else {
      return draw(key, 26) + draw(elementwise<FoldInOp>(key, UINT64_MAX), 27) * 0x1p-26;
    }
  }
};

/// The Box-Muller transform.
template <class T, Index... Dims>
struct NormalRule {
  static constexpr Var lower(Graph& graph, const Var& key) {
    using Uniform = UniformRule<Compute<T>, Dims...>;
    const Var radius = sqrt(log(1 - Uniform::lower(graph, key)) * -2);
    const Var angle = Uniform::lower(graph, elementwise<FoldInOp>(key, UINT64_MAX - 1)) * (2 * std::numbers::pi);
    return build::cast(radius * cos(angle), dtype_of<T>);
  }
};

}  // namespace detail

namespace random {

/// A key that depends on `key` and on `data`: an integer, or an integer tensor of rank 0 such as a step count.
template <class Data>
constexpr Key fold_in(const Key& key, const Data& data) {
  static_assert(std::is_integral_v<Data>, "weft: fold_in takes one integer");
  return {detail::folded_in(key.bits, static_cast<std::uint64_t>(data))};
}

// An overload, because nvcc's code generator can crash when the two are branches of one `if constexpr`.
template <Expression Data>
constexpr Key fold_in(const Key& key, const Data& data) {
  static_assert(Data::rank == 0 && IntegerElement<typename Data::value_type>, "weft: fold_in takes one integer");
  return {elementwise<detail::FoldInOp>(key.bits, detail::operand<std::uint64_t>(data))};
}

/// Independent keys, which are `fold_in` of 0, 1, 2, ...
template <std::size_t Count = 2>
constexpr std::array<Key, Count> split(const Key& key) {
  std::array<Key, Count> keys;
  for (std::size_t i = 0; i < Count; ++i) keys[i] = fold_in(key, i);
  return keys;
}

/// 32 random bits for each element.
template <Index... Dims>
constexpr auto bits(const Key& key) {
  return detail::make_expression<detail::RandomBitsRule<Dims...>, std::uint32_t, Extents<Dims...>::shape>(key.bits);
}

/// Uniform on [0, 1).
template <FloatElement T = float, Index... Dims>
constexpr auto uniform(const Key& key) {
  return detail::make_expression<detail::UniformRule<T, Dims...>, T, Extents<Dims...>::shape>(key.bits);
}

/// Normal, with mean 0 and variance 1.
template <FloatElement T = float, Index... Dims>
constexpr auto normal(const Key& key) {
  return detail::make_expression<detail::NormalRule<T, Dims...>, T, Extents<Dims...>::shape>(key.bits);
}

/// True with probability `p`: a number, or a float tensor that broadcasts.
template <Index... Dims>
constexpr auto bernoulli(const Key& key, const auto& p) {
  return uniform<float, Dims...>(key) < p;
}

}  // namespace random
}  // namespace weft
