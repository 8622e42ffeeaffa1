// Attention as a layer, with its projections.
#pragma once

#include <cstdint>

#include "weft/nn/attention.hpp"
#include "weft/nn/key_values.hpp"
#include "weft/nn/projections.hpp"
#include "weft/nn/rotary.hpp"

namespace weft::nn {

struct AttentionOptions {
  Index key_heads = 0;     ///< Of the keys and values, which groups of queries then share. 0 means one for each.
  double rotary_base = 0;  ///< 0 means no rotary embedding.
  Bias bias = Bias::yes;
};

/// [batch, tokens, Width] to the same.
template <Index Width, Index Heads, FloatElement T = float, double Rate = 0.0, class Projections = Unsplit,
          AttentionOptions Options = AttentionOptions{}>
struct MultiHeadAttention {
  static constexpr Index key_heads = Options.key_heads > 0 ? Options.key_heads : Heads;
  static constexpr Index key_width = Width * key_heads / Heads;
  static constexpr Index parts = Projections::parts;
  static_assert(Heads % parts == 0 && key_heads % parts == 0,
                "weft: the size of the mesh axis must divide the number of heads");

  template <Index Batch, Index Capacity>
  using Cache = KeyValues<Batch, Capacity, key_width / parts, T>;

  typename Projections::template Inward<Width, Width, T, Options.bias> query;
  typename Projections::template Inward<Width, key_width, T, Options.bias> key, value;
  typename Projections::template Outward<Width, Width, T, Options.bias> output;

  template <class Mask = None, Mode M = Evaluation>
  constexpr auto operator()(const Expression auto& x, const Mask& mask = {}, const M& mode = {}) const {
    return across(x, x, mask, mode);
  }

  /// The tokens of `x` attend to those of `context`, of which there may be another number. Each counts its positions
  /// from 0.
  template <Expression X, Expression Context, class Mask = None, Mode M = Evaluation>
  constexpr auto across(const X& x, const Context& context, const Mask& mask = {}, const M& mode = {}) const {
    return output(attention<Heads / parts, Rate>(positioned<Heads>(query(x)), positioned<key_heads>(key(context)),
                                                 value(context), mask, mode));
  }

  /// Causal self-attention for new `tokens`, whose keys and values it adds to the `cache`.
  template <Index Batch, Index Length, Index Capacity>
  constexpr auto extend(const Expression auto& x, Cache<Batch, Capacity>& cache,
                        const NewTokens<Batch, Length, Capacity>& tokens) const {
    cache.store(positioned<key_heads>(key(x), tokens.positions), value(x), tokens);
    return output(attention<Heads / parts>(positioned<Heads>(query(x), tokens.positions), cache.keys, cache.values,
                                           tokens.mask()));
  }

 private:
  template <Index Count, class X, class... Positions>
  static constexpr auto positioned(const X& x, [[maybe_unused]] const Positions&... positions) {
    if constexpr (Options.rotary_base == 0) {
      return x;
    } else if constexpr (sizeof...(Positions) == 0) {
      return positioned<Count>(x, iota<std::int32_t, X::shape[1]>());
    } else {
      return rotary<Count / parts, Options.rotary_base>(x, positions...);
    }
  }
};

}  // namespace weft::nn
