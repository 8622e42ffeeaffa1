// A tree of any structure, packed for another replica and unpacked there.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/replicas/manifest.hpp"
#include "weft/replicas/tree_parts.hpp"
#include "weft/tensor/device.hpp"

namespace weft::detail {

/// A tree on its way. Its structure, numbers and strings are on the wire; tensors and arrays stay where they are.
struct Parcel {
  Wire wire;
  std::vector<Segment> storage;

  template <class T>
  void pack(const T& tree) {
    if constexpr (is_tensor<T> || is_host_array<T>) {
      const LeafView view = view_of("", tree);
      wire.put(view.shape);
      storage.push_back({view.data, nullptr, bytes_of(view.type, view.shape), DType::u8});
    } else if constexpr (is_array<T> || is_vector<T>) {
      wire.put(tree.size());
      for (const typename T::value_type& item : tree) pack(item);
    } else if constexpr (OptionalLike<T>) {
      wire.put(tree.has_value());
      if (tree.has_value()) pack(*tree);
    } else if constexpr (MapLike<T>) {
      wire.put(static_cast<std::size_t>(tree.size()));
      for (const auto& [key, value] : tree) {
        pack(key);
        pack(value);
      }
    } else if constexpr (Record<T>) {
      for_each_child([&](const auto& part) { pack(part); }, tree);
    } else {
      static_assert(Number<T> || std::is_enum_v<T> || std::is_same_v<T, std::string>,
                    "weft: mesh_reduce takes trees of Tensor, Array, numbers, enums and std::string");
      wire.put(tree);
    }
  }

  /// Gives `tree`, which is on the host, the sender's structure, and notes where the elements are to go.
  template <class T>
  void unpack(T& tree) {
    if constexpr (is_tensor<T>) {
      if (wire.take<Shape>() != T::shape) Wire::refuse_other_type();
      Buffer*& buffer = Internals::buffer(tree);
      Buffer::release(std::exchange(buffer, Buffer::allocate(buffer->bytes())));
      expect(buffer->data(), static_cast<Index>(buffer->bytes()));
    } else if constexpr (is_host_array<T>) {
      tree = T::zeros(wire.take<Shape>());
      expect(tree.address({}), tree.bytes());
    } else if constexpr (is_array<T>) {
      if (wire.take<std::size_t>() != tree.size()) Wire::refuse_other_type();
      for (auto& item : tree) unpack(item);
    } else if constexpr (is_vector<T>) {
      tree.clear();
      for (auto n = wire.take<std::size_t>(); n > 0; --n) tree.push_back(unpacked<typename T::value_type>());
    } else if constexpr (OptionalLike<T>) {
      tree.reset();
      if (wire.take<bool>()) tree = unpacked<std::remove_cvref_t<decltype(*tree)>>();
    } else if constexpr (MapLike<T>) {
      tree = T();
      for (auto n = wire.take<std::size_t>(); n > 0; --n) unpack(tree[unpacked<typename T::key_type>()]);
    } else if constexpr (Record<T>) {
      for_each_child([&](auto& part) { unpack(part); }, tree);
    } else {
      tree = wire.take<T>();
    }
  }

  template <class T>
  T unpacked() {
    T tree{};
    unpack(tree);
    return tree;
  }

  void expect(void* address, Index bytes) {
    if (expected == storage.size() || storage[expected].count != bytes) Wire::refuse_other_type();
    storage[expected++].output = address;
  }

  std::size_t expected = 0;
};

/// A parcel with a copy of its elements, as one message.
template <class Tree>
std::string tree_to_bytes(const Tree& tree) {
  const Tree on_host = to(host, tree);
  Parcel parcel;
  parcel.pack(on_host);
  Wire wire;
  wire.put(parcel.wire.bytes);
  for (const Segment& segment : parcel.storage) {
    const auto* const elements = static_cast<const char*>(segment.input);
    wire.put(std::string(elements, elements + segment.count));
  }
  return std::move(wire.bytes);
}

template <class Tree>
Tree tree_from_bytes(std::string bytes) {
  Wire wire;
  wire.bytes = std::move(bytes);
  Parcel parcel;
  parcel.wire.bytes = wire.take<std::string>();
  std::vector<std::string> elements;
  while (!wire.finished()) {
    elements.push_back(wire.take<std::string>());
    parcel.storage.push_back({nullptr, nullptr, std::ssize(elements.back()), DType::u8});
  }
  Tree tree = parcel.unpacked<Tree>();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    std::copy(elements[i].begin(), elements[i].end(), static_cast<char*>(parcel.storage[i].output));
  }
  return tree;
}

}  // namespace weft::detail
