// `through`: an array of equal layers, one after another.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/bodies/stage_cut.hpp"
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

/// Gives `own` the leaves of this stage's layer number `layer`, from among the leaves of all the layers.
constexpr void take_layer_of_stage(const StageCut& cut, const Vars& all, int layer, const TracedLeaves& own) {
  for (int leaf = 0; leaf < own.size(); ++leaf) {
    Vars choices;
    for (int at = layer * own.size() + leaf; at < all.size(); at += all.size() / cut.stages()) choices.push(all[at]);
    own[leaf].trace->assign(cut.own(choices));
  }
}

/// Replaces `x` with what `nn::through` gives, as calls of one body. The calls count themselves, so that each has a
/// mode of its own. In a pipeline, only the layers of this replica's stage are called.
template <class Block, std::size_t Depth, class X, class Mask, class M>
constexpr void call_each(const std::array<Block, Depth>& blocks, X& x, const Mask& mask, const M& mode) {
  const TransformGraph home(leaves_of(x, blocks[0]));
  const auto layer = [&](const Block& block, const X& input, Tensor<std::int32_t>& number) -> X {
    const M own = mode.part(number);
    const Tensor<std::int32_t> before = number;
    Internals::trace(number).assign(Internals::var(number, home.get()) + 1);
    return call_block<Depth>(block, before, input, mask, own);
  };
  Subroutine subroutine(home);
  Tensor<std::int32_t> number = 0;
  StageCut* const cut = home.get().stage_cut;
  if (cut == nullptr) {
    for (const Block& block : blocks) x = subroutine(layer, block, std::as_const(x), number);
    return;
  }

  if (Depth % cut->stages() != 0) refuse("weft: the number of stages must divide the number of layers");
  const int count = static_cast<int>(Depth) / cut->stages();
  Graph& graph = home.get();
  const Scoped<StageCut*> inside(graph.stage_cut, nullptr);
  Internals::trace(x).assign(cut->enter(Internals::var(x, graph)));
  Internals::trace(number).assign(cut->stage(graph) * count);
  const Vars all = home.vars_of(leaves_of(blocks));
  Block own = blocks[0];
  for (int i = 0; i < count; ++i) {
    take_layer_of_stage(*cut, all, i, leaves_of(own));
    x = subroutine(layer, std::as_const(own), std::as_const(x), number);
  }
  Internals::trace(x).assign(cut->leave(Internals::var(x, graph)));
}

}  // namespace weft::detail

namespace weft::nn {

/// Passes `x` through each of the blocks, in a mode of its own. A compiled function traces, differentiates and plans
/// one block, and calls it for them all.
template <class Block, std::size_t Depth, Expression X, class Mask = None, Mode M = Evaluation>
constexpr auto through(const std::array<Block, Depth>& blocks, const X& x, const Mask& mask = {}, const M& mode = {}) {
  typename X::Evaluated tokens = x;
  if constexpr (Depth > 1 && detail::is_only_leaves<Block>() && detail::is_only_leaves<Mask>()) {
    const auto as_calls = [&] { detail::call_each(blocks, tokens, mask, mode); };
    if (WEFT_TRACING) {
      detail::with_stack_room(as_calls);
      return tokens;
    }
  }
  for (std::size_t i = 0; i < Depth; ++i) tokens = detail::call_block<Depth>(blocks[i], i, tokens, mask, mode.part(i));
  return tokens;
}

}  // namespace weft::nn
