// What saving and loading ask of the leaves of a tree: their elements in a file's layout, and that they can be written.
#pragma once

#include <optional>
#include <span>
#include <type_traits>

#include "weft/io/convert.hpp"
#include "weft/tensor/leaf_ref.hpp"

namespace weft::detail {

/// Gives `sink` the elements at `leaf.data` in row-major order, converted to `type`. Those on a device are copied to
/// the host first. With `permute`, they lie transposed in memory: axis `i` there is axis `permute[i]` of `leaf.shape`.
inline void stream_leaf(const LeafRef& leaf, DType type, ByteSink sink, std::span<const int> permute = {}) {
  const Shape& shape = leaf.local_shape();
  std::optional<AnyArray> staged;
  if (leaf.memory != &host_memory) {
    staged.emplace(Internals{}, leaf.type, shape);
    leaf.memory->copy(staged->address({}), leaf.data, staged->bytes());
  }
  Shape in_memory = shape;
  int inverse[max_rank] = {};
  for (int axis = 0; axis < std::ssize(permute); ++axis) {
    in_memory.dims[axis] = shape[permute[axis]];
    inverse[permute[axis]] = axis;
  }
  const Stored elements(encoding_of(leaf.type), in_memory, staged ? staged->address({}) : leaf.data);
  stream_as(elements.permuted({inverse, permute.size()}), 0, shape.size(), type, sink);
}

struct LoadableLeafCheck {
  template <class Leaf>
  void operator()(Leaf& /*leaf*/) const {
    if constexpr (std::is_const_v<Leaf>) {
      static_assert(never<Leaf>, "weft: only a tree that is not const can be loaded or restored into");
    } else if constexpr (!is_tensor<Leaf> && !is_host_array<Leaf> && !Element<Leaf>) {
      refuse_leaf_of_file<Leaf>();
    }
  }
};

/// A compile error unless `LeafRef::make_writable` may be called for every leaf of `tree`.
template <class Tree>
void require_loadable([[maybe_unused]] Tree& tree) {
  if constexpr (!Portioned<Tree> || std::is_const_v<Tree>) {
    // Instantiating the walk makes the checks. It is never called, so no code is generated for it.
    [[maybe_unused]] const auto check = [&] { for_each_leaf(LoadableLeafCheck{}, tree); };
  }
}

}  // namespace weft::detail
