// The keys and values that an array of transformer blocks keeps, so that each new token costs only itself.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/nn/key_values.hpp"
#include "weft/tensor/subroutine.hpp"

namespace weft::nn {

/// For `Batch` sequences of up to `Capacity` tokens each, and `Depth` blocks. To start a sequence anew, set its length
/// to 0.
template <class Block, std::size_t Depth, Index Batch, Index Capacity>
struct KeyValueCache {
  using Counts = Tensor<std::int32_t, Batch>;

  std::array<typename Block::template Cache<Batch, Capacity>, Depth> layers;
  Counts lengths;

  /// Where `Length` more tokens go, of which the first `counts` of each sequence are real.
  template <Index Length>
  constexpr NewTokens<Batch, Length, Capacity> place(const Counts& counts) const {
    return NewTokens<Batch, Length, Capacity>::after(lengths, counts);
  }

  /// Passes `x` [Batch, Length, width] through the blocks, as `through` does with a causal mask, and keeps its tokens.
  template <Expression X, Index Length>
  constexpr typename X::Evaluated extend(const std::array<Block, Depth>& blocks, const X& x,
                                         const NewTokens<Batch, Length, Capacity>& tokens) {
    typename X::Evaluated y = x;
    const auto layer = [&](const Block& block, const typename X::Evaluated& input, auto& own) {
      return block.extend(input, own, tokens);
    };
    const auto as_calls = [&] {
      const detail::TransformGraph home(detail::leaves_of(y, blocks[0]));
      detail::Subroutine subroutine(home);
      for (std::size_t i = 0; i < Depth; ++i) y = subroutine(layer, blocks[i], std::as_const(y), layers[i]);
    };
    if (WEFT_TRACING && detail::is_only_leaves<Block>()) {
      detail::with_stack_room(as_calls);
    } else {
      for (std::size_t i = 0; i < Depth; ++i) y = layer(blocks[i], y, layers[i]);
    }
    lengths = tokens.lengths;
    return y;
  }
};

}  // namespace weft::nn
