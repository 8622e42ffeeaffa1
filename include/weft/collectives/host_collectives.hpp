// Collectives on trees at run time, outside any compiled function.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "weft/collectives/combiners.hpp"
#include "weft/comm/device_arrays.hpp"
#include "weft/replicas/manifest.hpp"
#include "weft/tensor/tensor_tree.hpp"
#include "weft/tree/parts.hpp"

namespace weft::detail {

template <class Leaf>
struct ElementType : std::type_identity<Leaf> {};
template <class T, Index... Dims>
struct ElementType<Tensor<T, Dims...>> : std::type_identity<T> {};
template <class T>
struct ElementType<Array<T>> : std::type_identity<T> {};

template <class Leaf>
using ElementOf = typename ElementType<Leaf>::type;

template <class T>
struct IsOpenEnded : std::bool_constant<Dynamic<T> || is_host_array<T>> {};

/// Whether two trees of this type can differ in their leaves, their order or their shapes.
template <class Tree>
inline constexpr bool may_differ = has_part<IsOpenEnded, Tree>();

/// Reorders `segments`, one for each leaf in the order of a walk, into the order of `manifest`, which all replicas
/// share.
template <class Segments>
void sort_like(const Manifest& manifest, Segments& segments) {
  const Segments walked = segments;
  for (std::size_t i = 0; i < walked.size(); ++i) segments[i] = walked[manifest.order[i]];
}

/// Gives each `Array` of `tree`, whose manifest is `own`, the shape that it has in `model`.
template <class Tree>
void resize_arrays(Tree& tree, const Manifest& own, const Manifest& model) {
  std::vector<Shape> shapes(own.leaves.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) shapes[own.order[i]] = model.leaves[i].shape;
  auto next = shapes.begin();
  const auto resize = [&]<class Leaf>([[maybe_unused]] Leaf& leaf) {
    if constexpr (is_host_array<Leaf>) {
      if (leaf.shape() != *next) leaf = Leaf::zeros(*next);
    }
    ++next;
  };
  for_each_leaf(resize, tree);
}

/// One leaf's elements, ready to be overwritten.
template <class T>
struct LeafSpan {
  T* address;
  Index count;
  const Memory& memory;
};

template <class Leaf>
auto elements_of(Leaf& leaf) {
  if constexpr (is_tensor<Leaf>) {
    Buffer*& buffer = Internals::buffer(leaf);
    Buffer::unshare(buffer);
    using T = typename Leaf::value_type;
    return LeafSpan<T>{static_cast<T*>(buffer->data()), Leaf::size(), buffer->memory()};
  } else if constexpr (is_host_array<Leaf>) {
    return LeafSpan<ElementOf<Leaf>>{leaf.overwritable({}), leaf.size(), host_memory};
  } else {
    return LeafSpan<Leaf>{&leaf, 1, host_memory};
  }
}

/// Performs `call` with one segment for each leaf, from `sent` to the matching leaf of `received`.
template <class Sent, class Received>
void exchange(const Sent& sent, Received& received, Communicator& communicator, Collective call) {
  const int blocks = writes_all_blocks(call.operation) ? communicator.topology().group_size(call.axes) : 1;
  [[maybe_unused]] std::conditional_t<may_differ<Sent>, Manifest, None> own;
  if constexpr (may_differ<Sent>) {
    const bool from_root = call.operation == Operation::broadcast;
    call.validate(communicator.topology());
    own = manifest_of(sent);
    const std::vector<Manifest> group = agree_on_leaves(own, communicator, call.axes, !from_root);
    if (from_root) resize_arrays(received, own, group[call.root]);
  }
  std::vector<Segment> segments;
  const auto collect = [&]<class From>(const From& from, auto& to) {
    const auto target = elements_of(to);
    using T = std::remove_pointer_t<decltype(target.address)>;
    const void* source = &from;
    if constexpr (is_tensor<From>) source = Internals::buffer(from)->data();
    if constexpr (is_host_array<From>) source = from.data();
    segments.push_back({source, target.address, target.count / blocks, dtype_like<T>()});
  };
  for_each_leaf(collect, sent, received);
  if constexpr (may_differ<Sent>) sort_like(own, segments);
  call.segments = segments;
  communicator.perform(call);
}

/// A mean for a transport that only sums. Halves are widened, since their sum could overflow where their mean does not.
template <class T>
class Averaged {
 public:
  explicit Averaged(const LeafSpan<T>& leaf) : leaf_(leaf), narrow_(leaf.count) {
    if (leaf.count > 0) leaf.memory.copy(narrow_.data(), leaf.address, bytes());
    wide_.assign(narrow_.begin(), narrow_.end());
  }

  Segment segment() { return {wide_.data(), wide_.data(), leaf_.count, dtype_of<Compute<T>>}; }

  void finish(int replicas) {
    for (Index i = 0; i < leaf_.count; ++i) narrow_[i] = T(wide_[i] / static_cast<Compute<T>>(replicas));
    if (leaf_.count > 0) leaf_.memory.copy(leaf_.address, narrow_.data(), bytes());
  }

 private:
  std::size_t bytes() const { return narrow_.size() * sizeof(T); }

  LeafSpan<T> leaf_;
  std::vector<T> narrow_;
  std::vector<Compute<T>> wide_;
};

/// Combines every leaf of `tree`, in place and in one collective.
template <class How, class Tree>
void all_reduce_in_place(Tree& tree, Communicator& communicator, MeshAxes axes) {
  std::vector<Segment> segments;
  std::vector<std::function<void()>> afterwards;
  DeviceArrays* const device = communicator.device_arrays();
  const auto collect = [&]<class T>(const LeafSpan<T>& leaf) {
    How::template check<T>();
    segments.push_back({leaf.address, leaf.address, leaf.count, dtype_like<T>()});
    if constexpr (How::averages) {
      if (device != nullptr) return;
      const auto mean = std::make_shared<Averaged<T>>(leaf);
      segments.back() = mean->segment();
      afterwards.emplace_back([mean, replicas = communicator.topology().group_size(axes)] { mean->finish(replicas); });
    }
  };
  for_each_leaf([&](auto& leaf) { collect(elements_of(leaf)); }, tree);
  if constexpr (may_differ<Tree>) {
    const Manifest own = manifest_of(tree);
    agree_on_leaves(own, communicator, axes, true);
    sort_like(own, segments);
  }
  const Collective call{segments, How::reduction, axes};
  How::averages&& device != nullptr ? device->perform_mean(call) : communicator.perform(call);
  for (const auto& finish : afterwards) finish();
}

}  // namespace weft::detail
