// Leads from a number back to a type. A node is a value and cannot hold a type, so it refers to a primitive or an
// operation by the hash of its name. That keeps both sets open.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace weft::detail {

constexpr std::int64_t hash_of(std::string_view name) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return static_cast<std::int64_t>(hash >> 1);
}

// `Registered<Op>` defines the friend that `RegistryKey<id>` declares, and that friend's return type names `Op`.
#ifdef __NVCC__
#pragma nv_diag_suppress 1301
#endif
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <std::int64_t Id>
struct RegistryKey {
  friend constexpr auto weft_operations_need_distinct_names(RegistryKey);
};
#pragma GCC diagnostic pop
#ifdef __NVCC__
#pragma nv_diag_default 1301
#endif

template <class Op>
struct Registered {
  static constexpr std::int64_t id = hash_of(Op::name);
  static_assert(std::is_empty_v<RegistryKey<id>>);  // g++ 12 must see the declaration before the definition.
  static constexpr const char* name = std::string_view(Op::name).data();
  friend constexpr auto weft_operations_need_distinct_names(RegistryKey<hash_of(Op::name)> /*key*/) {
    return std::type_identity<Op>{};
  }
};

template <std::int64_t Id>
using TypeWithId = typename decltype(weft_operations_need_distinct_names(RegistryKey<Id>{}))::type;

}  // namespace weft::detail
