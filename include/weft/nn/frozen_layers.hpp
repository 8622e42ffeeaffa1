// Layers whose weights are not trained, and so can be stored in 16 or 8 bits; and LoRA, which adapts such a layer.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/nn/embedding.hpp"
#include "weft/nn/linear.hpp"
#include "weft/nn/quantized.hpp"
#include "weft/tensor/frozen.hpp"

namespace weft {
namespace detail {

/// How a matrix of weights is kept as `Stored`, and computed with as `T`. Products sum over its `Axis`.
template <class Stored, class T, Index Rows, Index Columns, int Axis>
struct WeightStorage {
  static_assert(FloatElement<Stored>, "weft: frozen weights are stored as a float type, or as std::int8_t");
  using Type = Tensor<Stored, Rows, Columns>;

  static constexpr Type store(const auto& matrix) { return cast<Stored>(matrix); }
  static constexpr auto whole(const Type& weight) { return cast<T>(weight); }
  static constexpr auto rows(const Type& weight, const auto& indices) { return cast<T>(take(weight, indices)); }

  static constexpr auto multiply(const auto& x, const Type& weight) {
    if constexpr (Axis == 0) {
      return matmul(x, cast<T>(weight));
    } else {
      return matmul(x, transpose(cast<T>(weight)));
    }
  }
};

template <class T, Index Rows, Index Columns, int Axis>
struct WeightStorage<std::int8_t, T, Rows, Columns, Axis> {
  using Type = nn::Quantized<Rows, Columns, Axis>;

  static constexpr Type store(const auto& matrix) { return Type::of(matrix); }
  static constexpr auto whole(const Type& weight) { return weight.template dequantize<T>(); }
  static constexpr auto rows(const Type& weight, const auto& indices) {
    return dequantized<T>(take(weight.values, indices), take(weight.scales, indices));
  }
  static constexpr auto multiply(const auto& x, const Type& weight) { return weight.multiply(x); }
};

/// Gives a frozen weight the value that a new `Layer` has.
template <class Storage, class Layer>
constexpr void initialize_as(Frozen<typename Storage::Type>& weight, const Key& key) {
  auto layer = default_tree<Layer>();
  layer.initialize(key);
  weight.value = Storage::store(layer.weight);
}

}  // namespace detail

namespace nn {

/// A `Linear` that is not trained. Its weight is `Stored` as a float of any width, or as `std::int8_t` in a
/// `Quantized` matrix, and it computes in `T`. It loads from the files of a `Linear`.
template <Index In, Index Out, class Stored, FloatElement T = float, Bias HasBias = Bias::yes>
struct FrozenLinear {
  using Storage = detail::WeightStorage<Stored, T, In, Out, 0>;

  Frozen<typename Storage::Type> weight;
  Frozen<detail::BiasOf<HasBias, T, Out>> bias;

  constexpr auto operator()(const Expression auto& x) const {
    return detail::plus_bias(Storage::multiply(x, *weight), *bias);
  }

  constexpr void initialize(const Key& key) {
    detail::initialize_as<Storage, Linear<In, Out, T, Bias::no>>(weight, key);
    bias.value = {};
  }
};

/// The same for an `Embedding`.
template <Index Count, Index Width, class Stored, FloatElement T = float>
struct FrozenEmbedding {
  using Storage = detail::WeightStorage<Stored, T, Count, Width, 1>;

  Frozen<typename Storage::Type> weight;

  constexpr auto operator()(const Expression auto& tokens) const { return Storage::rows(*weight, tokens); }
  constexpr auto attend(const Expression auto& x) const { return Storage::multiply(x, *weight); }

  constexpr void initialize(const Key& key) { detail::initialize_as<Storage, Embedding<Count, Width, T>>(weight, key); }
};

/// A `FrozenLinear` whose weight is adapted by the trained product `Scale * down * up` (Hu et al., 2021). `Scale` is
/// the paper's alpha / rank.
template <Index In, Index Out, Index Rank, class Stored = float, FloatElement T = float, Bias HasBias = Bias::yes,
          double Scale = 1.0>
struct Lora {
  using Storage = detail::WeightStorage<Stored, T, In, Out, 0>;

  Frozen<typename Storage::Type> weight;
  Frozen<detail::BiasOf<HasBias, T, Out>> bias;
  Tensor<T, In, Rank> down;
  Tensor<T, Rank, Out> up;

  constexpr auto operator()(const Expression auto& x) const {
    return detail::plus_bias(Storage::multiply(x, *weight) + matmul(matmul(x, down) * Scale, up), *bias);
  }

  /// The weight [In, Out] of a `Linear` that computes the same.
  constexpr Tensor<T, In, Out> merged() const { return Storage::whole(*weight) + matmul(down * Scale, up); }

  constexpr void initialize(const Key& key) {
    detail::initialize_as<Storage, Linear<In, Out, T, Bias::no>>(weight, key);
    bias.value = {};
    initialize_adapter(random::fold_in(key, 1));
  }

  /// `down` starts as a `Linear`'s weight does, and `up` as zeros, so that the adapter changes nothing yet.
  constexpr void initialize_adapter(const Key& key) { detail::initialize_affine(down, up, key); }
};

/// In place of `Unsplit`: nothing is trained, and the matrices are `Stored` as for a `FrozenLinear`.
template <class Stored>
struct FrozenWeights {
  static constexpr Index parts = 1;
  template <Index In, Index Out, class T, Bias HasBias>
  using Inward = FrozenLinear<In, Out, Stored, T, HasBias>;
  template <Index In, Index Out, class T, Bias HasBias>
  using Outward = FrozenLinear<In, Out, Stored, T, HasBias>;
  template <Index Count, Index Width, class T>
  using Table = FrozenEmbedding<Count, Width, Stored, T>;
  template <class Layer>
  using Norm = Frozen<Layer>;
};

/// The same, except that each linear layer of the blocks is a `Lora`, whose adapter is trained.
template <Index Rank, class Stored = float, double Scale = 1.0>
struct LoraWeights : FrozenWeights<Stored> {
  template <Index In, Index Out, class T, Bias HasBias>
  using Inward = Lora<In, Out, Rank, Stored, T, HasBias, Scale>;
  template <Index In, Index Out, class T, Bias HasBias>
  using Outward = Lora<In, Out, Rank, Stored, T, HasBias, Scale>;
};

}  // namespace nn
}  // namespace weft
