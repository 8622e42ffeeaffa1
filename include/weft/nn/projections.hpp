// The policy from which a transformer takes the layers that hold its weights.
#pragma once

#include "weft/nn/embedding.hpp"
#include "weft/nn/linear.hpp"

namespace weft::nn {

/// Ordinary layers, which one replica has whole and trains. `TensorParallel`, `FrozenWeights` and `LoraWeights` are
/// the alternatives. `Inward` and `Outward` are the two ends of a pair of linear layers.
struct Unsplit {
  static constexpr Index parts = 1;
  template <Index In, Index Out, class T, Bias HasBias>
  using Inward = Linear<In, Out, T, HasBias>;
  template <Index In, Index Out, class T, Bias HasBias>
  using Outward = Linear<In, Out, T, HasBias>;
  template <Index Count, Index Width, class T>
  using Table = Embedding<Count, Width, T>;
  template <class Layer>
  using Norm = Layer;
};

}  // namespace weft::nn
