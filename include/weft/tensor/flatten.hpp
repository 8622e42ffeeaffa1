// `flatten` and `unflatten`: the floats of a tree as one vector, for solvers and Jacobians.
#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/ops/scatter.hpp"
#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

/// What the float leaves of a tree have in common.
struct FloatLeaves {
  DType type = DType::f32;
  Index size = 0;
  bool are_mixed = false;
};

template <class Tree>
constexpr FloatLeaves find_float_leaves() {
  FloatLeaves found;
  const auto add = [&]<class X>(const X& /*leaf*/) {
    if (!FloatElement<typename X::value_type>) return;
    const DType type = dtype_of<typename X::value_type>;
    found = {type, found.size + X::size(), found.are_mixed || (found.size > 0 && type != found.type)};
  };
  const Tree tree = default_tree<Tree>();
  for_each_leaf(add, tree);
  return found;
}

template <class Tree>
struct Flattening {
  static constexpr FloatLeaves leaves = find_float_leaves<Tree>();
  static_assert(leaf_count<Tree> > 0 && leaves.size > 0 && !leaves.are_mixed,
                "weft: flatten needs a tree with floats, all of one element type");
  using Vector = Tensor<TypeOf<leaves.type>, (leaves.size > 0 ? leaves.size : 1)>;

  /// Calls `f(leaf, first)` for each float leaf, with its place in the vector.
  static constexpr void for_each_part(const TracedLeaves& all, const auto& f) {
    Index first = 0;
    for (const TracedLeaf& leaf : all) {
      if (is_float(leaf.type)) f(leaf, std::exchange(first, first + leaf.shape->size()));
    }
  }

  /// Each leaf is written in place, and read as a dynamic slice is, so that neither this nor its gradient costs the
  /// whole vector for each.
  static constexpr void trace(const TracedLeaves& tree, const TracedLeaves& vector, bool packs) {
    TracedLeaves all = tree;
    all.append(vector);
    const TransformGraph home(all);
    Var whole = vector[0].in(home.get());
    for_each_part(tree, [&](const TracedLeaf& leaf, Index first) {
      const Var start = home.get().constant(counter_type(leaves.size), first);
      if (packs) {
        whole = build::update_slice(whole, build::reshape(leaf.in(home.get()), {1, {leaf.shape->size()}}), start, 0);
      } else {
        leaf.trace->assign(build::reshape(build::take(whole, start, 0, leaf.shape->size()), *leaf.shape));
      }
    });
    if (packs) vector[0].trace->assign(whole);
  }

  /// Copies between the vector and each leaf, on whatever devices they are.
  template <class Leaves, class Whole>
  static void copy(Leaves& tree, Whole& vector) {
    constexpr bool packs = std::is_const_v<Leaves>;
    std::size_t offset = 0;
    const auto copy_leaf = [&]<class X>(X& leaf) {
      if constexpr (FloatElement<typename X::value_type>) {
        if constexpr (!packs) Buffer::unshare(Internals::buffer(leaf), false);
        const Buffer& own = *Internals::buffer(leaf);
        const Buffer& whole = *Internals::buffer(vector);
        void* const part = static_cast<char*>(whole.data()) + std::exchange(offset, offset + own.bytes());
        const Memory& memory = &own.memory() == &host_memory ? whole.memory() : own.memory();
        memory.copy(packs ? part : own.data(), packs ? own.data() : part, own.bytes());
      }
    };
    for_each_leaf(copy_leaf, tree);
  }
};

}  // namespace detail

/// The elements of the float leaves of `tree`, in their order, as one vector. They must all have one element type.
template <class Tree>
constexpr auto flatten(const Tree& tree) {
  using Flattening = detail::Flattening<detail::Evaluated<Tree>>;
  typename Flattening::Vector vector;
  if (WEFT_TRACING) {
    const auto pack = [&] { Flattening::trace(detail::leaves_of(tree), detail::leaves_of(vector), true); };
    detail::with_stack_room(pack);
  } else {
    const detail::Evaluated<Tree>& leaves = tree;
    Flattening::copy(leaves, vector);
  }
  return vector;
}

/// The inverse of `flatten`: a tree like `like`, whose float leaves come from `vector`. Its other leaves are kept.
template <class Tree, Expression Vector>
constexpr Tree unflatten(const Tree& like, const Vector& vector) {
  using Flattening = detail::Flattening<Tree>;
  const typename Flattening::Vector& whole = vector;
  Tree tree = like;
  if (WEFT_TRACING) {
    const auto unpack = [&] { Flattening::trace(detail::leaves_of(tree), detail::leaves_of(whole), false); };
    detail::with_stack_room(unpack);
  } else {
    Flattening::copy(tree, whole);
  }
  return tree;
}

}  // namespace weft
