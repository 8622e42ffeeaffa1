// The CPU kernel of an operation that has `run_unit`.
#pragma once

#include "weft/backend/cpu/entry.hpp"
#include "weft/plan/serial.hpp"

namespace weft::detail::cpu {

/// Throws the error of an operation.
template <class W>
struct Thrower {
  [[noreturn]] void operator()(Index position, auto value) const { W::op.fail_at(position, value); }
};

/// One that can fail has no cost, which keeps it on the calling thread.
template <class Op, class Words, class... Slots>
constexpr Entry unit_entry(Whole<Op, Words, Slots...> kernel) {
  using W = Whole<Op, Words, Slots...>;
  const auto run = [](void* const* addresses, Index unit, Index last_unit) {
    for (; unit < last_unit; ++unit) serial::run_unit(W{}, unit, addresses, Thrower<W>{});
  };
  return {{run, serial::units_of(kernel), CanFail<Op> ? 0 : 4 * (Slots::size() + ...)}};
}

}  // namespace weft::detail::cpu
