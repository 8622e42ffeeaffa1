// Stores the members of an operation in a graph, and gets the operation back from its node.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "weft/ir/graph.hpp"
#include "weft/ir/registry.hpp"
#include "weft/tree/tree.hpp"

namespace weft::detail {

template <class Op>
constexpr PackedAttributes pack(const Op& op) {
  PackedAttributes packed;
  int count = 0;
  const auto put = [&]<class T>(const T& number) {
    static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T>,
                  "weft: the members of an operation are numbers, enumerations, or arrays and structs of those");
    if (count == PackedAttributes::capacity) refuse("weft: the members of an operation hold at most 16 numbers");
    if constexpr (std::is_floating_point_v<T>) {
      packed.words[count++] = std::bit_cast<std::int64_t>(static_cast<double>(number));
    } else {
      packed.words[count++] = static_cast<std::int64_t>(number);
    }
  };
  if constexpr (!std::is_empty_v<Op>) for_each_leaf(put, op);
  return packed;
}

template <class Op>
constexpr Op unpack(const PackedAttributes& packed) {
  Op op{};
  int count = 0;
  const auto get = [&]<class T>(T& number) {
    if constexpr (std::is_floating_point_v<T>) {
      number = static_cast<T>(std::bit_cast<double>(packed.words[count++]));
    } else {
      number = static_cast<T>(packed.words[count++]);
    }
  };
  if constexpr (!std::is_empty_v<Op>) for_each_leaf(get, op);
  return op;
}

template <class Op>
constexpr bool is(const Node& node) {
  return node.kind == NodeKind::operation && node.attributes.id == Registered<Op>::id;
}
template <class Op>
constexpr bool is(const Var& x) {
  return is<Op>(x.node());
}

/// The operation of a node for which `is<Op>` holds.
template <class Op>
constexpr Op as(const Var& x) {
  return unpack<Op>(x.instance().attributes);
}

}  // namespace weft::detail
