// The CPU kernel that checks indices.
#pragma once

#include <utility>

#include "weft/backend/cpu/entry.hpp"
#include "weft/ops/check.hpp"
#include "weft/plan/kernel_type.hpp"

namespace weft::detail::cpu {

template <class Words, class Indices, class Result>
constexpr Entry entry_of(Whole<Check, Words, Indices, Result> /*kernel*/) {
  const auto run = [](void* const* addresses, Index /*first_unit*/, Index /*last_unit*/) {
    constexpr Check check = Whole<Check, Words, Indices, Result>::op;
    using To = typename Result::value_type;
    const auto* const indices = static_cast<typename Indices::Element*>(addresses[0]);
    auto* const checked = static_cast<To*>(addresses[1]);
    for (Index i = 0; i < Indices::size(); ++i) {
      if (std::cmp_less(indices[i], 0) || std::cmp_greater_equal(indices[i], check.bound()))
        check.fail_at(i, text(+indices[i]));
      checked[i] = static_cast<To>(indices[i]);  // NOLINT(bugprone-signed-char-misuse): it is a number
    }
  };
  return {{run}};
}

}  // namespace weft::detail::cpu
