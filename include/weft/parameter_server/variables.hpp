// A model and its optimizer on the servers: the handle to them, and their copy on the host.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/parameter_server/rule.hpp"

namespace weft {

/// Its members are ordinary trees, which `train::Checkpoints` saves and restores.
template <class Model, class Optimizer>
struct ServerState {
  Model model;
  Optimizer optimizer;
};

/// Names variables on the servers. It is cheap to copy, and does not keep its strategy alive.
template <class Model, class Optimizer>
struct ServerVariables {
  std::shared_ptr<const detail::ps::Partition> partition;

  /// What one server holds of the weights and of the optimizer's state for them.
  Index bytes_on(int server) const { return partition->plane_offset(server, partition->planes()); }
};

namespace detail::ps {

/// Not a lambda, so that all trees share the code that walks their common parts.
struct BufferCollector {
  std::vector<Buffer*>& buffers;

  void operator()(const auto& leaf) const { buffers.push_back(Internals::buffer(leaf)); }
};

template <class Tree>
std::vector<Buffer*> buffers_of(const Tree& tree) {
  std::vector<Buffer*> buffers;
  for_each_leaf(BufferCollector{buffers}, tree);
  return buffers;
}

template <template <class> class Optimizer, class Model>
Buffers buffers_of(const Model& model, const Optimizer<Model>& optimizer) {
  Buffers buffers{{buffers_of(model)}, {}};
  std::vector<Buffer*> flags;
  const auto add_state = [&](std::size_t number, std::string_view /*path*/, const auto& leaf) {
    buffers.planes.back()[number] = Internals::buffer(leaf);
  };
  const auto sort = [&](auto role, const auto& member) {
    if constexpr (role == MemberRole::state) {
      buffers.planes.emplace_back(leaf_count<Model>);
      for_each_numbered_leaf(add_state, member);
    } else {
      for_each_leaf(BufferCollector{role == MemberRole::flags ? flags : buffers.settings}, member);
    }
  };
  OptimizerRoles<Optimizer>::for_each(sort, optimizer);
  for (Buffer* const flag : flags) buffers.settings.push_back(flag);
  return buffers;
}

template <template <class> class Optimizer, class Model>
std::vector<LeafInfo> leaf_infos_of(const Model& model) {
  std::vector<LeafInfo> leaves;
  const auto describe = [&]<class Leaf>(auto is_parameter, const Leaf& /*leaf*/) {
    using T = typename Leaf::value_type;
    leaves.push_back({Leaf::size() * Index{sizeof(T)}, nullptr});
    if constexpr (is_parameter) leaves.back().rule = &ChunkRule<Optimizer, T>::apply;
  };
  classify_leaves(describe, model);
  return leaves;
}

}  // namespace detail::ps
}  // namespace weft
