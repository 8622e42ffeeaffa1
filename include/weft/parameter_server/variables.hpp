// A model and its optimizer on the servers: the handle to them, and their copy on the host.
#pragma once

#include <memory>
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
  Index bytes_on(int server) const { return partition->bytes(server) * partition->planes(); }
};

namespace detail::ps {

template <class Tree>
void add_buffers(std::vector<Buffer*>& buffers, const Tree& tree) {
  for_each_leaf([&](const auto& leaf) { buffers.push_back(Internals::buffer(leaf)); }, tree);
}

template <class Tree>
std::vector<Buffer*> buffers_of(const Tree& tree) {
  std::vector<Buffer*> buffers;
  add_buffers(buffers, tree);
  return buffers;
}

template <template <class> class Optimizer, class Model>
Buffers buffers_of(const Model& model, const Optimizer<Model>& optimizer) {
  Buffers buffers{{buffers_of(model)}, {}};
  const auto sort = [&](MemberRole role, const auto& member) {
    add_buffers(role == MemberRole::state ? buffers.planes.emplace_back() : buffers.settings, member);
  };
  OptimizerRoles<Optimizer>::for_each(sort, optimizer);
  return buffers;
}

template <template <class> class Optimizer, class Model>
std::vector<LeafInfo> leaves_of(const Model& model) {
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
