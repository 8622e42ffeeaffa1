// A stretch of a shard whose size is fixed by the model, so that one compiled update serves any number of replicas.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/optim/guarded.hpp"
#include "weft/optim/roles.hpp"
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

  Block gradients;
  Block weights;
  std::array<Block, States> state;
  Tensor<std::int32_t, Rows, 1> owner;   ///< The leaf that each row belongs to,
  Tensor<std::int32_t, Rows, 1> filled;  ///< and how many of its elements are not padding.

  /// Padding is updated too, so it may hold anything.
  constexpr Block real_gradients() const { return where(iota<std::int32_t, row_length>() < filled, gradients, 0); }

  /// Makes it chunk `number` of `shard`.
  void attach(const FlatLayout& layout, const Shard& shard, Index number) {
    const Range range{number * Block::size(), Block::size()};
    int plane = gradient_plane;
    const auto attach_block = [&](Block& block) {
      Buffer::release(std::exchange(Internals::buffer(block), shard.view_of_plane(plane++, range)));
    };
    for_each_leaf(attach_block, std::tie(gradients, weights, state));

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

/// One update of a chunk, if `wanted`. `settings` are those from before the step, and `flags` has one for each leaf.
template <template <class> class Optimizer>
struct UpdateChunk {
  using Members = OptimizerRoles<Optimizer>;

  template <class Part, class Flags>
  constexpr void operator()(Part& chunk, const Optimizer<None>& settings, const Flags& flags,
                            const Tensor<bool>& wanted) const {
    Part next = updated(chunk, settings, false);
    if constexpr (Members::count(MemberRole::flags) > 0) {
      // A chunk spans leaves, and the optimizer takes it for one. What the two updates share is computed once.
      assign_where(take(flags, chunk.owner), next, updated(chunk, settings, true));
    }
    assign_where(wanted, chunk, next);
  }

 private:
  template <class Part>
  static constexpr Part updated(Part chunk, const Optimizer<None>& settings, bool flag) {
    Optimizer<typename Part::Block> optimizer{};
    std::size_t plane = 0;
    const auto load = [&](auto role, auto& member, [[maybe_unused]] const auto& setting) {
      if constexpr (role == MemberRole::state) {
        member = chunk.state[plane++];
      } else if constexpr (role == MemberRole::flags) {
        member[0] = flag;
      } else {
        member = setting;
      }
    };
    const auto store = [&](auto role, [[maybe_unused]] const auto& member) {
      if constexpr (role == MemberRole::state) chunk.state[plane++] = member;
    };
    Members::for_each(load, optimizer, settings);
    optimizer.update(chunk.weights, chunk.gradients);
    plane = 0;
    Members::for_each(store, optimizer);
    return chunk;
  }
};

}  // namespace weft::detail::fsdp
