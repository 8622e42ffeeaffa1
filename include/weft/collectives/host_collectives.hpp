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

/// A mean for a transport that only sums. Halves are widened, since their sum could overflow where their mean does not.
template <class T>
class Averaged {
 public:
  /// `input` has that many `blocks` of the size of `output`, in the same kind of memory.
  Averaged(const void* input, int blocks, const LeafSpan<T>& output) : output_(output), sums_(output.count) {
    std::vector<T> narrow(blocks * output.count);
    if (output.count > 0) output.memory.copy(narrow.data(), input, narrow.size() * sizeof(T));
    terms_.assign(narrow.begin(), narrow.end());
  }

  Segment segment() { return {terms_.data(), sums_.data(), output_.count, dtype_of<Compute<T>>}; }

  void finish(int replicas) {
    std::vector<T> means(output_.count);
    for (Index i = 0; i < output_.count; ++i) means[i] = T(sums_[i] / static_cast<Compute<T>>(replicas));
    if (output_.count > 0) output_.memory.copy(output_.address, means.data(), means.size() * sizeof(T));
  }

 private:
  LeafSpan<T> output_;
  std::vector<Compute<T>> terms_;
  std::vector<Compute<T>> sums_;
};

/// Performs `call` with one segment for each leaf, from `sent` to the matching leaf of `received`, which may be the
/// same tree. If it `Averages`, the call is a sum, and is divided by the number of replicas.
template <bool Averages = false, class Sent, class Received>
void exchange(const Sent& sent, Received& received, Communicator& communicator, Collective call) {
  const int members = communicator.topology().group_size(call.axes);
  [[maybe_unused]] std::conditional_t<may_differ<Sent>, Manifest, None> own;
  if constexpr (may_differ<Sent>) {
    const bool from_root = call.operation == Operation::broadcast;
    call.validate(communicator.topology());
    own = manifest_of(sent);
    const std::vector<Manifest> group = agree_on_leaves(own, communicator, call.axes, !from_root);
    if (from_root) resize_arrays(received, own, group[call.root]);
  }
  DeviceArrays* const device = communicator.device_arrays();
  std::vector<Segment> segments;
  std::vector<std::function<void()>> afterwards;
  const auto collect = [&]<class From>(const From& from, auto& to) {
    const auto target = elements_of(to);
    using T = std::remove_pointer_t<decltype(target.address)>;
    const void* source = &from;
    if constexpr (is_tensor<From>) source = Internals::buffer(from)->data();
    if constexpr (is_host_array<From>) source = from.data();
    const Index count = target.count / (writes_all_blocks(call.operation) ? members : 1);
    segments.push_back({source, target.address, count, dtype_like<T>()});
    if constexpr (Averages && FloatElement<T>) {
      if (device != nullptr) return;
      const auto mean = std::make_shared<Averaged<T>>(source, reads_all_blocks(call.operation) ? members : 1, target);
      segments.back() = mean->segment();
      afterwards.emplace_back([mean, members] { mean->finish(members); });
    }
  };
  for_each_leaf(collect, sent, received);
  if constexpr (may_differ<Sent>) sort_like(own, segments);
  call.segments = segments;
  if (Averages && device != nullptr) return device->perform_mean(call);
  communicator.perform(call);
  for (const auto& finish : afterwards) finish();
}

/// Combines every leaf of `tree`, in place and in one collective.
template <class How, class Tree>
void all_reduce_in_place(Tree& tree, Communicator& communicator, MeshAxes axes) {
  for_each_leaf([]<class Leaf>(const Leaf& /*leaf*/) { How::template check<ElementOf<Leaf>>(); }, tree);
  exchange<How::averages>(tree, tree, communicator, {{}, How::reduction, axes});
}

}  // namespace weft::detail
