// The leaves of a tree with their types erased: `Source` to save one, and `Target` to load one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/io/convert.hpp"
#include "weft/runtime/portion.hpp"
#include "weft/tensor/array.hpp"
#include "weft/tree/path.hpp"

namespace weft::detail {

struct Source {
  std::string path;
  DType type;
  Shape shape;
  const void* data;
  const Memory* memory = &host_memory;
  std::vector<int> axes = {};              ///< A permutation to apply on the way out.
  std::shared_ptr<const void> owner = {};  ///< Of `data`, if the caller's tree is not.
  std::optional<Portion> portion = {};     ///< If it is only that of the leaf, held by the replica `rank`.
  int rank = 0;

  Stored view(const void* elements) const { return Stored(encoding_of(type), shape, elements).permuted(axes); }
  Shape saved_shape() const { return view(nullptr).shape(); }

  /// Gives `sink` the elements in row-major order, as `saved`. Those on a device pass through the host.
  void stream(DType saved, ByteSink sink) const {
    if (memory == &host_memory) return stream_as(view(data), 0, shape.size(), saved, sink);
    const AnyArray staged(Internals{}, type, shape);
    memory->copy(staged.address({}), data, staged.bytes());
    stream_as(view(staged.address({})), 0, shape.size(), saved, sink);
  }
};

struct Target {
  std::string path;
  DType type;
  Shape shape;
  const Memory* memory;
  void* leaf;
  /// Readies the leaf for a write that no copy of it may see, without changing its value, and returns its address.
  void* (*claim)(void* leaf);
  /// Null unless the leaf can take on another shape.
  void (*replace)(void* leaf, const AnyArray& array) = nullptr;
  std::optional<Portion> portion = {};  ///< If it takes only that of the leaf.

  std::string name() const { return path.empty() ? "the array" : path; }
};

template <class Leaf>
constexpr void refuse_leaf() {
  static_assert(never<Leaf>, "weft: a tree in a file holds Tensor, Array and plain numbers of their element types");
}

template <class Leaf>
Source source_of(std::string path, const Leaf& leaf) {
  if constexpr (is_tensor<Leaf>) {
    Internals::require_storage(leaf);
    const Buffer& buffer = *Internals::buffer(leaf);
    return {std::move(path), dtype_of<typename Leaf::value_type>, Leaf::shape, buffer.data(), &buffer.memory()};
  } else if constexpr (Expression<Leaf>) {
    const auto tensor = std::make_shared<const typename Leaf::Evaluated>(leaf);
    Source source = source_of(std::move(path), *tensor);
    source.owner = tensor;
    return source;
  } else if constexpr (std::is_base_of_v<AnyArray, Leaf>) {
    return {std::move(path), leaf.type(), leaf.shape(), leaf.address({})};
  } else if constexpr (Element<Leaf>) {
    return {std::move(path), dtype_of<Leaf>, {}, &leaf};
  } else {
    refuse_leaf<Leaf>();
    return {};
  }
}

inline void* claim_buffer(void* leaf) {
  Buffer*& buffer = *static_cast<Buffer**>(leaf);
  Buffer::unshare(buffer);
  return buffer->data();
}

template <class Leaf>
Target target_of(std::string path, Leaf& leaf) {
  if constexpr (std::is_const_v<Leaf>) {
    static_assert(never<Leaf>, "weft: only a tree that is not const can be loaded or restored into");
    return {};
  } else if constexpr (is_tensor<Leaf>) {
    Internals::require_storage(leaf);
    Buffer*& buffer = Internals::buffer(leaf);
    return {std::move(path), dtype_of<typename Leaf::value_type>, Leaf::shape, &buffer->memory(), &buffer,
            claim_buffer};
  } else if constexpr (is_host_array<Leaf>) {
    const auto claim = [](void* array) -> void* { return static_cast<Leaf*>(array)->overwritable({}); };
    const auto replace = [](void* array, const AnyArray& other) {
      *static_cast<Leaf*>(array) = other.as<typename Leaf::value_type>();
    };
    return {std::move(path), leaf.type(), leaf.shape(), &host_memory, &leaf, claim, replace};
  } else if constexpr (Element<Leaf>) {
    return {std::move(path), dtype_of<Leaf>, {}, &host_memory, &leaf, [](void* number) { return number; }};
  } else {
    refuse_leaf<Leaf>();
    return {};
  }
}

inline std::string join_path(std::string_view prefix, std::string_view path) {
  return text(prefix, prefix.empty() || path.empty() ? "" : ".", path);
}

inline void add_source(std::vector<Source>& sources, std::string_view prefix, const HeldPortion& held) {
  if (!held.is_first_copy || held.portion.extent.size() == 0) return;
  const Buffer& buffer = **held.buffer;
  sources.push_back({join_path(prefix, held.path), held.type, held.portion.extent, buffer.data(), &buffer.memory()});
  sources.back().rank = held.rank;
  if (held.portion.extent != held.portion.whole) sources.back().portion = held.portion;
}

inline void add_target(std::vector<Target>& targets, std::string_view prefix, const HeldPortion& held) {
  targets.push_back({join_path(prefix, held.path), held.type, held.portion.whole, &(*held.buffer)->memory(),
                     held.buffer, claim_buffer, nullptr, held.portion});
}

template <class Tree>
void add_sources(std::vector<Source>& sources, std::string_view prefix, const Tree& tree) {
  if constexpr (Portioned<Tree>) {
    tree.for_each_portion([&](const HeldPortion& held) { add_source(sources, prefix, held); });
  } else {
    for_each_leaf_with_path(
        [&](std::string_view path, const auto& leaf) { sources.push_back(source_of(join_path(prefix, path), leaf)); },
        tree);
  }
}

template <class Tree>
void add_targets(std::vector<Target>& targets, std::string_view prefix, Tree& tree) {
  if constexpr (Portioned<Tree> && !std::is_const_v<Tree>) {
    tree.for_each_portion([&](const HeldPortion& held) { add_target(targets, prefix, held); });
  } else {
    for_each_leaf_with_path(
        [&](std::string_view path, auto& leaf) { targets.push_back(target_of(join_path(prefix, path), leaf)); }, tree);
  }
}

}  // namespace weft::detail
