// `scan`: a loop that is compiled once, however many iterations it has.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/bodies/scan.hpp"
#include "weft/tensor/stacked.hpp"
#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

template <class Before, class After>
constexpr bool check_carry() {
  static_assert(std::is_same_v<Before, After>,
                "weft: the body of a scan must return a carry of the shapes and types that it was given");
  return std::is_same_v<Before, After>;
}

template <class F, class Carry, class Stack>
constexpr bool check_scan() {
  constexpr bool has_stack = Unstacking<Stack>::members > 0;
  static_assert(has_stack, "weft: scan needs a tensor to step along; to count, pass iota<std::int32_t, N>()");
  if constexpr (!has_stack || !check_no_misfit<MisfitIn<Carry>>()) {
    return false;
  } else if constexpr (!check_invocable<F, const Carry, const MemberOf<Stack>>()) {
    return false;
  } else {
    using Returned = Evaluated<std::invoke_result_t<const F&, const Carry&, const MemberOf<Stack>&>>;
    if constexpr (requires { typename Returned::second_type; }) {
      return check_carry<Carry, typename Returned::first_type>() &&
             check_no_misfit<MisfitIn<typename Returned::second_type>>();
    } else {
      static_assert(never<Returned>, "weft: the body of a scan must return std::pair(carry, y); y may be None{}");
      return false;
    }
  }
}

template <class F, class Carry, class Stack>
struct Scanner {
  static constexpr Index iterations = Unstacking<Stack>::members;
  using Slice = MemberOf<Stack>;
  using Step = Evaluated<std::invoke_result_t<const F&, const Carry&, const Slice&>>;
  using Result = std::pair<Carry, Stacked<typename Step::second_type, iterations>>;

  static constexpr Result trace(const F& f, const Carry& first, const TracedLeaves& given) {
    const TransformGraph home(given);
    Result result{first, {}};
    Slice slice{};
    const auto step = [&](const Vars& parameters) {
      assign_each(leaves_of(result.first, slice), parameters);
      const auto returned = f(std::as_const(result.first), std::as_const(slice));
      return home.vars_of(leaves_of(returned));
    };
    assign_each(leaves_of(result), Scan{iterations, leaf_count<Carry>, leaf_count<Stack>}(home.vars_of(given), step));
    return moved_out(result);
  }

  static Result run(const F& f, const Carry& first, const Stack& xs) {
    Result result{first, {}};
    for (Index i = 0; i < iterations; ++i) {
      const Slice slice = member_of(xs, i);
      const Step step = f(std::as_const(result.first), slice);
      result.first = step.first;
      if constexpr (leaf_count<typename Step::second_type> > 0) set_member(result.second, i, step.second);
    }
    return result;
  }
};

}  // namespace detail

/// Runs `f(carry, x)` for each slice `x` of `xs` along the first axis, starting with the carry `first`. `f` returns
/// `std::pair(carry, y)`. The result is the pair of the last carry and the stack of every `y`. All are trees, `y` may
/// be `None`, and `f` may capture tensors.
template <class F, class First, class Xs>
constexpr auto scan(const F& f, const First& first, const Xs& xs) {
  using Carry = detail::Evaluated<First>;
  using Stack = detail::Evaluated<Xs>;
  if constexpr (detail::check_scan<F, Carry, Stack>()) {
    using Scanner = detail::Scanner<F, Carry, Stack>;
    const auto trace = [&] { return Scanner::trace(f, first, detail::leaves_of(first, xs)); };
    if (WEFT_TRACING) return detail::with_stack_room(trace);
    return Scanner::run(f, first, xs);
  } else {
    return std::pair(Carry{}, None{});  // Spares the caller some further errors.
  }
}

}  // namespace weft
