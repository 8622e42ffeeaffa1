// Runs an element-wise optimizer on bytes, a chunk at a time, so that one compiled update serves every model.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "weft/optim/roles.hpp"
#include "weft/parameter_server/partition.hpp"
#include "weft/tensor/compile.hpp"

namespace weft::detail::ps {

/// Small enough that a chunk of each plane stays in the first-level cache.
template <class T>
using Chunk = Tensor<T, 1024>;

struct UpdateChunk {
  template <class Leaf, class Optimizer>
  constexpr void operator()(Leaf& weights, Optimizer& optimizer, const Leaf& gradients) const {
    optimizer.update(weights, gradients);
  }
};

template <template <class> class Optimizer, class T>
class ChunkRule {
 public:
  static void apply(const Update& update) {
    thread_local ChunkRule rule;
    constexpr Index chunk_bytes = Chunk<T>::size() * sizeof(T);
    for (Index at = 0; at < update.bytes; at += chunk_bytes) {
      rule.update_chunk(update, at, std::min(chunk_bytes, update.bytes - at));
    }
  }

 private:
  static void* address(auto& leaf) { return overwritable(leaf, host_memory); }

  void update_chunk(const Update& update, Index at, Index bytes) {
    // The rest of a short chunk is computed too, and what an earlier one left there would decay to slow denormals.
    const auto load = [&](auto& leaf, const char* from) {
      auto* const to = static_cast<char*>(address(leaf));
      std::memcpy(to, from + at, bytes);
      std::memset(to + bytes, 0, Internals::buffer(leaf)->bytes() - bytes);
    };
    load(gradients_, update.gradients);
    visit(update, load,
          [&](void* value, Index offset, Index size) { std::memcpy(value, update.settings + offset, size); });
    if (update.learning_rate >= 0) {
      using Rate = typename decltype(optimizer_.learning_rate)::value_type;
      *static_cast<Rate*>(address(optimizer_.learning_rate)) = static_cast<Rate>(update.learning_rate);
    }
    compile(UpdateChunk{})(weights_, optimizer_, std::as_const(gradients_));
    visit(
        update, [&](auto& leaf, char* to) { std::memcpy(to + at, address(leaf), bytes); },
        [&](const void* value, Index offset, Index size) { std::memcpy(update.next_settings + offset, value, size); });
  }

  /// Pairs each chunk with its plane, and each other leaf of the optimizer with its place in the settings.
  void visit(const Update& update, const auto& on_chunk, const auto& on_setting) {
    char* const* plane = update.planes.data();
    Index offset = 0;
    const auto on_leaf = [&](auto& leaf) {
      const auto size = static_cast<Index>(Internals::buffer(leaf)->bytes());
      on_setting(address(leaf), std::exchange(offset, offset + size), size);
    };
    const auto on_member = [&](auto role, auto& member) {
      if constexpr (role == MemberRole::state) {
        on_chunk(member, *plane++);
      } else if constexpr (role == MemberRole::flags) {
        on_setting(address(member[0]), std::exchange(offset, offset + update.leaves) + update.leaf, 1);
      } else {
        for_each_leaf(on_leaf, member);
      }
    };
    on_chunk(weights_, *plane++);
    OptimizerRoles<Optimizer>::for_each(on_member, optimizer_);
  }

  Chunk<T> weights_;
  Chunk<T> gradients_;
  Optimizer<Chunk<T>> optimizer_;
};

}  // namespace weft::detail::ps
