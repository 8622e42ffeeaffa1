// A chunk of a shard. Its size depends only on the model, so one compiled update serves any number of replicas.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/optim/guarded.hpp"
#include "weft/optim/update_chunk.hpp"
#include "weft/sharding/fully_sharded/shard.hpp"
#include "weft/tensor/indexing.hpp"

namespace weft::detail::fsdp {

/// A model is cut into about this many chunks. More would take more calls, and fewer more padding.
inline constexpr Index chunks_in_model = 32;

struct ParameterRows {
  Index floats = 0;
  Index doubles = 0;
};

template <class Model>
constexpr ParameterRows parameter_rows() {
  ParameterRows rows;
  const auto count = [&]<class Leaf>(const Leaf& /*leaf*/) {
    const bool is_float = std::is_same_v<typename Leaf::value_type, float>;
    (is_float ? rows.floats : rows.doubles) += ceil_div(Leaf::size(), row_length);
  };
  const Model model{};
  optim::for_each_parameter(count, model);
  return rows;
}

template <class T, Index Rows, int States>
struct Chunk {
  using Block = Tensor<T, Rows, row_length>;

  OptimizerChunk<Block, States> blocks;
  Tensor<std::int32_t, Rows, 1> owner;   ///< The leaf that each row belongs to,
  Tensor<std::int32_t, Rows, 1> filled;  ///< and how many of its elements are not padding.

  /// The gradients, with 0 for the padding. Updates run on the padding too, so it may hold anything.
  constexpr Block real_gradients() const {
    return where(iota<std::int32_t, row_length>() < filled, blocks.gradients, 0);
  }

  /// Makes the blocks views of chunk `number` of each plane of `shard`.
  void attach(const FlatLayout& layout, const Shard& shard, Index number) {
    const Range range{number * Block::size(), Block::size()};
    int plane = gradient_plane;
    const auto attach_block = [&](Block& block) {
      Buffer::release(std::exchange(Internals::buffer(block), shard.view_of_plane(plane++, range)));
    };
    for_each_leaf(attach_block, blocks);

    const Range covered{shard.own().first + range.first, range.part_in({0, shard.own().count}).count};
    for (int leaf = 0; leaf < std::ssize(layout.leaves); ++leaf) {
      const auto [first, count] = covered.part_in(layout.leaves[leaf]);
      for (Index at = 0; at < count; at += row_length) {
        owner((first + at) / row_length, 0) = leaf;
        filled((first + at) / row_length, 0) = static_cast<std::int32_t>(std::min(count - at, row_length));
      }
    }
    Buffer::settle(Internals::buffer(owner), shard.memory());
    Buffer::settle(Internals::buffer(filled), shard.memory());
  }
};

template <class Model, template <class> class Optimizer>
struct Chunking {
  static constexpr ParameterRows rows_by_type = parameter_rows<Model>();
  static constexpr int states = OptimizerRoles<Optimizer>::count(MemberRole::state);

  static_assert((rows_by_type.floats > 0) != (rows_by_type.doubles > 0),
                "weft: FullySharded needs a model with parameters, either all float or all double");
  static_assert(OptimizerRoles<Optimizer>::template check_splittable<Model>());
  static_assert(OptimizerRoles<Optimizer>::count(MemberRole::flags) <= 1,
                "weft: under FullySharded an optimizer has at most one flag for each leaf");

  using Element = std::conditional_t<(rows_by_type.floats > 0), float, double>;
  static constexpr Index rows = ceil_div(rows_by_type.floats + rows_by_type.doubles, chunks_in_model);
  using Type = Chunk<Element, rows, states>;
};

/// Updates a chunk if `wanted`. `settings` are those from before the step, and `flags` has one for each leaf.
template <template <class> class Optimizer>
struct UpdateChunkIf {
  template <class Part, class Flags>
  constexpr void operator()(Part& chunk, const Optimizer<None>& settings, const Flags& flags,
                            const Tensor<bool>& wanted) const {
    auto next = updated(chunk.blocks, settings, false);
    if constexpr (OptimizerRoles<Optimizer>::count(MemberRole::flags) > 0) {
      // The optimizer sees the chunk as one leaf with one flag, but its rows belong to several leaves. So compute the
      // update for both values of the flag, and choose by row. What the two have in common is computed once.
      assign_where(take(flags, chunk.owner), next, updated(chunk.blocks, settings, true));
    }
    assign_where(wanted, chunk.blocks, next);
  }

 private:
  template <class Blocks>
  static constexpr Blocks updated(Blocks blocks, const Optimizer<None>& settings, bool flag) {
    Optimizer<None> advanced = settings;
    typename UpdateChunk<Optimizer>::Flags flags{};
    for (Tensor<bool>& each : flags) each = flag;
    UpdateChunk<Optimizer>{}(blocks, advanced, flags);
    return blocks;
  }
};

}  // namespace weft::detail::fsdp
