// `through`: an array of equal layers, one after another.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/nn/mode.hpp"
#include "weft/tensor/subroutine.hpp"

namespace weft::detail {

/// A block that says it `takes_depth` is also told how deep it lies: from 0 for `number` 0 to 1 for the last of
/// `Count`.
template <std::size_t Count, class Block>
constexpr auto call_block(const Block& block, [[maybe_unused]] const auto& number, const auto&... arguments) {
  if constexpr (requires { requires Block::takes_depth; }) {
    return block(arguments..., operand<float>(number) / (Count > 1 ? Count - 1 : 1));
  } else {
    return block(arguments...);
  }
}

/// Replaces `x` with what `nn::through` gives, as calls of one body. The calls count themselves, so that each has a
/// mode of its own. Returns false for a sharded function, whose layouts cannot cross the boundary of a body.
template <class Blocks, class X, class Mask, class M>
constexpr bool call_each(const Blocks& blocks, X& x, const Mask& mask, const M& mode) {
  const TransformGraph home(leaves_of(x, blocks[0]));
  if (home.get().has_blocks) return false;
  const auto layer = [&](const auto& block, const X& input, Tensor<std::int32_t>& number) -> X {
    const M own = mode.part(number);
    const Tensor<std::int32_t> before = number;
    Internals::trace(number).assign(Internals::var(number, home.get()) + 1);
    return call_block<std::tuple_size_v<Blocks>>(block, before, input, mask, own);
  };
  Subroutine subroutine(home);
  Tensor<std::int32_t> number = 0;
  for (const auto& block : blocks) x = subroutine(layer, block, std::as_const(x), number);
  return true;
}

}  // namespace weft::detail

namespace weft::nn {

/// Passes `x` through each of the blocks, in a mode of its own. A compiled function traces, differentiates and plans
/// one block, and calls it for them all.
template <class Block, std::size_t Depth, Expression X, class Mask = None, Mode M = Evaluation>
constexpr auto through(const std::array<Block, Depth>& blocks, const X& x, const Mask& mask = {}, const M& mode = {}) {
  typename X::Evaluated tokens = x;
  if constexpr (Depth > 1 && detail::is_only_leaves<Block>() && detail::is_only_leaves<Mask>()) {
    const auto as_calls = [&] { return detail::call_each(blocks, tokens, mask, mode); };
    if (WEFT_TRACING && detail::with_stack_room(as_calls)) return tokens;
  }
  for (std::size_t i = 0; i < Depth; ++i) tokens = detail::call_block<Depth>(blocks[i], i, tokens, mask, mode.part(i));
  return tokens;
}

}  // namespace weft::nn
