// What saving and loading ask of the leaves of a tree: their elements in a file's layout, and that they can be written.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/io/convert.hpp"
#include "weft/tensor/leaf_ref.hpp"
#include "weft/tree/without.hpp"

namespace weft::detail {

/// The elements at `leaf.data`, readable on the host for as long as this lives.
class HostElements {
 public:
  explicit HostElements(LeafRef leaf) : leaf_(std::move(leaf)) {
    if (leaf_.memory == &host_memory) return;
    staged_.emplace(Internals{}, leaf_.type, leaf_.local_shape());
    leaf_.memory->copy(staged_->address({}), leaf_.data, staged_->bytes());
  }

  /// As an array of this `shape`. With `permute`, they lie transposed in memory: axis `i` there is axis `permute[i]` of
  /// the shape.
  Stored as(const Shape& shape, std::span<const int> permute = {}) const {
    Shape in_memory = shape;
    int inverse[max_rank] = {};
    for (int axis = 0; axis < std::ssize(permute); ++axis) {
      in_memory.dims[axis] = shape[permute[axis]];
      inverse[permute[axis]] = axis;
    }
    const Stored elements(encoding_of(leaf_.type), in_memory, staged_ ? staged_->address({}) : leaf_.data);
    return elements.permuted({inverse, permute.size()});
  }

 private:
  LeafRef leaf_;
  std::optional<AnyArray> staged_;
};

/// Gives `sink` the elements at `leaf.data` in row-major order, converted to `type`.
inline void stream_leaf(const LeafRef& leaf, DType type, ByteSink sink) {
  stream_as(HostElements(leaf).as(leaf.local_shape()), 0, leaf.local_shape().size(), type, sink);
}

/// The tree that a value has the leaves of. A sharded one names it as its `Whole`.
template <class Value>
struct WholeTree {
  using Type = Value;
};
template <class Value>
  requires requires { typename Value::Whole; }
struct WholeTree<Value> {
  using Type = typename Value::Whole;
};

/// Adds patterns for the entries that a file may have where `Value` leaves a part out, such as an optimizer's moments
/// for a layer that is `Frozen`.
template <class Value>
void add_omitted_paths(std::vector<std::string>& patterns, std::string_view prefix) {
  for_each_part_type<IsOmitted, typename WholeTree<Value>::Type>(Path{} / prefix, [&](std::string_view path, auto) {
    patterns.emplace_back(path);
    patterns.push_back(join_path(path, "*"));
  });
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
