// The CPU kernel that sorts rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "weft/backend/cpu/entry.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/ops/sort.hpp"
#include "weft/plan/kernel_type.hpp"

namespace weft::detail::cpu {

/// Leaves the first `count` in order at the front. With its position each item is distinct, so any sort is stable.
template <class Item>
[[gnu::noinline]] void sort_first(Item* items, Index count, Index length) {
  if (16 * count <= length) return std::partial_sort(items, items + count, items + length);
  std::nth_element(items, items + count, items + length);
  std::sort(items, items + count);
}

template <class Words, class Rows, class Positions>
constexpr Entry entry_of(Whole<Argsort, Words, Rows, Positions> /*kernel*/) {
  using Item = std::pair<Argsort::Key<typename Rows::value_type>, std::int32_t>;
  constexpr Index length = Rows::shape[Rows::rank - 1];
  const auto run = [](void* const* addresses, Index row, Index last_row) {
    constexpr Argsort op = Whole<Argsort, Words, Rows, Positions>::op;
    auto* const items = static_cast<Item*>(addresses[2 + own_scratch]);
    for (; row < last_row; ++row) {
      const auto* const elements = static_cast<typename Rows::Element*>(addresses[0]) + row * length;
      for (std::int32_t i = 0; i < length; ++i) items[i] = {op.key_of(elements + i), i};
      sort_first(items, op.count, length);
      for (Index i = 0; i < op.count; ++i)
        static_cast<std::int32_t*>(addresses[1])[row * op.count + i] = items[i].second;
    }
  };
  return {{run, Rows::size() / length, 64 * Rows::size()}, round_up(length * Index{sizeof(Item)}, cache_line)};
}

}  // namespace weft::detail::cpu
