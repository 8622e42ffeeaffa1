// Serializes a tree of any structure for another replica, and restores it there.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/replicas/manifest.hpp"
#include "weft/tensor/device.hpp"
#include "weft/tree/parts.hpp"

namespace weft::detail {

/// A serialized tree. `header` holds its structure, numbers and strings; `storage` points to its tensors and arrays.
struct PackedTree {
  ByteBuffer header;
  std::vector<Segment> storage;

  template <class T>
  void pack(const T& tree) {
    if constexpr (is_tensor<T> || is_host_array<T>) {
      const LeafRef leaf = ref_to<LeafUse::collective>(tree);
      header.put(leaf.shape);
      storage.push_back({leaf.data, nullptr, bytes_of(leaf.type, leaf.shape), DType::u8});
    } else if constexpr (is_array<T> || is_vector<T>) {
      header.put(tree.size());
      for (const typename T::value_type& item : tree) pack(item);
    } else if constexpr (OptionalLike<T>) {
      header.put(tree.has_value());
      if (tree.has_value()) pack(*tree);
    } else if constexpr (MapLike<T>) {
      header.put(static_cast<std::size_t>(tree.size()));
      for (const auto& [key, value] : tree) {
        pack(key);
        pack(value);
      }
    } else if constexpr (Record<T>) {
      for_each_child([&](const auto& part) { pack(part); }, tree);
    } else {
      static_assert(Number<T> || std::is_enum_v<T> || std::is_same_v<T, std::string>,
                    "weft: mesh_reduce takes trees of Tensor, Array, numbers, enums and std::string");
      header.put(tree);
    }
  }

  /// Gives `tree`, which is on the host, the sender's structure, and records in `storage` where its elements must be
  /// written.
  template <class T>
  void unpack(T& tree) {
    if constexpr (is_tensor<T>) {
      if (header.take<Shape>() != T::shape) ByteBuffer::refuse_other_type();
      Buffer*& buffer = Internals::buffer(tree);
      Buffer::release(std::exchange(buffer, Buffer::allocate(buffer->bytes())));
      expect(buffer->data(), static_cast<Index>(buffer->bytes()));
    } else if constexpr (is_host_array<T>) {
      tree = T::zeros(header.take<Shape>());
      expect(tree.address({}), tree.bytes());
    } else if constexpr (is_array<T>) {
      if (header.take<std::size_t>() != tree.size()) ByteBuffer::refuse_other_type();
      for (auto& item : tree) unpack(item);
    } else if constexpr (is_vector<T>) {
      tree.clear();
      for (auto n = header.take<std::size_t>(); n > 0; --n) tree.push_back(unpacked<typename T::value_type>());
    } else if constexpr (OptionalLike<T>) {
      tree.reset();
      if (header.take<bool>()) tree = unpacked<std::remove_cvref_t<decltype(*tree)>>();
    } else if constexpr (MapLike<T>) {
      tree = T();
      for (auto n = header.take<std::size_t>(); n > 0; --n) unpack(tree[unpacked<typename T::key_type>()]);
    } else if constexpr (Record<T>) {
      for_each_child([&](auto& part) { unpack(part); }, tree);
    } else {
      tree = header.take<T>();
    }
  }

  template <class T>
  T unpacked() {
    T tree{};
    unpack(tree);
    return tree;
  }

  void expect(void* address, Index bytes) {
    if (expected == storage.size() || storage[expected].count != bytes) ByteBuffer::refuse_other_type();
    storage[expected++].output = address;
  }

  std::size_t expected = 0;
};

/// A tree as one message, with a copy of its elements.
template <class Tree>
std::string tree_to_bytes(const Tree& tree) {
  const Tree on_host = to(host, tree);
  PackedTree packed;
  packed.pack(on_host);
  ByteBuffer message;
  message.put(packed.header.bytes);
  for (const Segment& segment : packed.storage) {
    const auto* const elements = static_cast<const char*>(segment.input);
    message.put(std::string(elements, elements + segment.count));
  }
  return std::move(message.bytes);
}

template <class Tree>
Tree tree_from_bytes(std::string bytes) {
  ByteBuffer message(std::move(bytes));
  PackedTree packed;
  packed.header.bytes = message.take<std::string>();
  std::vector<std::string> elements;
  while (!message.finished()) {
    elements.push_back(message.take<std::string>());
    packed.storage.push_back({nullptr, nullptr, std::ssize(elements.back()), DType::u8});
  }
  Tree tree = packed.unpacked<Tree>();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    std::copy(elements[i].begin(), elements[i].end(), static_cast<char*>(packed.storage[i].output));
  }
  return tree;
}

}  // namespace weft::detail
