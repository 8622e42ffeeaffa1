// Runs an element-wise optimizer on bytes, a chunk at a time, so that one compiled update serves every model.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "weft/parameter_server/partition.hpp"
#include "weft/parameter_server/update_chunk.hpp"
#include "weft/tensor/compile.hpp"

namespace weft::detail::ps {

/// `apply` is the `Rule` for leaves of `T`. It copies each chunk into tensors, updates those, and copies them back.
template <template <class> class Optimizer, class T>
class ChunkRule {
 public:
  static void apply(const Update& update) {
    thread_local ChunkRule rule;
    constexpr Index chunk_bytes = Block::size() * sizeof(T);
    for (Index at = 0; at < update.bytes; at += chunk_bytes) {
      rule.update_chunk(update, at, std::min(chunk_bytes, update.bytes - at));
    }
  }

 private:
  /// Small enough that a block of each plane stays in the first-level cache.
  using Block = Tensor<T, 1024>;

  static void* address(auto& leaf) { return overwritable(leaf, host_memory); }

  void update_chunk(const Update& update, Index at, Index bytes) {
    // A short chunk is padded with zeros. The update runs on the padding too, where values left by an earlier chunk
    // would decay to denormals, which are slow.
    const auto load = [&](auto& leaf, const char* from) {
      auto* const to = static_cast<char*>(address(leaf));
      std::memcpy(to, from + at, bytes);
      std::memset(to + bytes, 0, Internals::buffer(leaf)->bytes() - bytes);
    };
    load(chunk_.gradients, update.gradients);
    visit(update, load,
          [&](void* value, Index offset, Index size) { std::memcpy(value, update.settings + offset, size); });
    if (update.learning_rate >= 0) {
      using Rate = typename decltype(settings_.learning_rate)::value_type;
      *static_cast<Rate*>(address(settings_.learning_rate)) = static_cast<Rate>(update.learning_rate);
    }
    compile(UpdateChunk<Optimizer>{})(chunk_, settings_, flags_);
    visit(
        update, [&](auto& leaf, char* to) { std::memcpy(to + at, address(leaf), bytes); },
        [&](const void* value, Index offset, Index size) { std::memcpy(update.next_settings + offset, value, size); });
  }

  /// Calls `on_block(block, plane)` for the weights and each state, and `on_setting(address, offset, size)` for each
  /// setting and flag, with its place in `Update::settings`.
  void visit(const Update& update, const auto& on_block, const auto& on_setting) {
    char* const* plane = update.planes.data();
    on_block(chunk_.weights, *plane++);
    for (Block& block : chunk_.state) on_block(block, *plane++);
    Index offset = 0;
    const auto on_leaf = [&](auto& leaf) {
      const auto size = static_cast<Index>(Internals::buffer(leaf)->bytes());
      on_setting(address(leaf), std::exchange(offset, offset + size), size);
    };
    for_each_leaf(on_leaf, settings_);
    for (Tensor<bool>& flag : flags_)
      on_setting(address(flag), std::exchange(offset, offset + update.leaves) + update.leaf, 1);
  }

  OptimizerChunk<Block, OptimizerRoles<Optimizer>::count(MemberRole::state)> chunk_{};
  Optimizer<None> settings_{};
  typename UpdateChunk<Optimizer>::Flags flags_{};
};

}  // namespace weft::detail::ps
