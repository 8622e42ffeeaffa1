// One step of an element-wise optimizer on a fixed-size chunk of weights. Servers cut leaves at arbitrary places, and
// then one compiled function serves every leaf.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "weft/parameter_server/roles.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// Some weights, with their gradients and the matching elements of each of the optimizer's trees.
template <class Block, int States>
struct OptimizerChunk {
  Block gradients;
  Block weights;
  std::array<Block, States> state;
};

template <template <class> class Optimizer>
struct UpdateChunk {
  using Members = OptimizerRoles<Optimizer>;
  /// The chunk's entry in each of the optimizer's `LeafFlags`.
  using Flags = std::array<Tensor<bool>, Members::count(MemberRole::flags)>;

  /// Runs the optimizer as if the chunk were a model of one leaf. `settings` are the members that do not depend on the
  /// model, such as the step count. They advance too, so give each chunk of one step a copy of the same settings.
  template <class Block, int States>
  constexpr void operator()(OptimizerChunk<Block, States>& chunk, Optimizer<None>& settings, Flags& flags) const {
    Optimizer<Block> optimizer{};
    copy_members<true>(optimizer, chunk.state, settings, flags);
    optimizer.update(chunk.weights, std::as_const(chunk.gradients));
    copy_members<false>(optimizer, chunk.state, settings, flags);
  }

 private:
  /// Copies the three parts into `optimizer` if `Assemble`, and otherwise out of it.
  template <bool Assemble, class Block, class States>
  static constexpr void copy_members(Optimizer<Block>& optimizer, States& state, Optimizer<None>& settings,
                                     Flags& flags) {
    std::size_t next_state = 0;
    std::size_t next_flag = 0;
    const auto copy_member = [&](auto role, auto& member, [[maybe_unused]] auto& setting) {
      if constexpr (role == MemberRole::state) {
        copy<Assemble>(member, state[next_state++]);
      } else if constexpr (role == MemberRole::flags) {
        copy<Assemble>(member[0], flags[next_flag++]);
      } else {
        copy<Assemble>(member, setting);
      }
    };
    Members::for_each(copy_member, optimizer, settings);
  }

  template <bool Assemble, class T>
  static constexpr void copy(T& member, T& part) {
    (Assemble ? member : part) = (Assemble ? part : member);
  }
};

}  // namespace weft::detail
