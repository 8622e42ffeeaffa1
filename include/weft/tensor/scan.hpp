// `scan`: a loop that is compiled once, however many iterations it has.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/bodies/scan_batching.hpp"
#include "weft/bodies/scan_pullback.hpp"
#include "weft/bodies/scan_tangents.hpp"
#include "weft/ops/check.hpp"
#include "weft/tensor/elementwise.hpp"
#include "weft/tensor/stacked.hpp"
#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

template <class Before, class After>
constexpr bool check_carry() {
  static_assert(std::is_same_v<Before, After>,
                "weft: the body of a loop must return a carry of the shapes and types that it was given");
  return std::is_same_v<Before, After>;
}

/// A run-time count of iterations, as an expression.
template <class Count>
constexpr auto as_count(const Count& count) {
  if constexpr (std::is_integral_v<Count>) {
    return scalar<std::int64_t>(count);
  } else if constexpr (requires { requires IntegerElement<typename Count::value_type> && Count::rank == 0; }) {
    return count;
  } else {
    static_assert(never<Count>, "weft: the count of a loop is one integer, such as a Tensor<std::int32_t>");
    return scalar<std::int64_t>(0);
  }
}

/// The check that a count is from 0 to `Most`.
template <Index Most>
struct CountCheck {
  static_assert(Most > 0 && Most < INT32_MAX, "weft: the bound of a loop must be from 1 to 2^31 - 2");

  static constexpr Var traced(const Var& count) { return build::check(count, Most + 1, Checked::count); }

  template <class Count>
  static Index now(const Count& count) {
    const auto value = +count.item();
    if (std::cmp_less(value, 0) || std::cmp_greater(value, Most)) Check{Checked::count, Most + 1}.fail_at(0, value);
    return static_cast<Index>(value);
  }
};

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

  /// `given` has the leaves of any count, of the first carry, and of the stack.
  static constexpr Result trace(const F& f, const Carry& first, const TracedLeaves& given) {
    const TransformGraph home(given);
    Vars operands = home.vars_of(given);
    const int controls = given.size() - leaf_count<Carry> - leaf_count<Stack>;
    if (controls > 0) operands[0] = CountCheck<iterations>::traced(operands[0]);

    Result result{first, {}};
    Slice slice{};
    const auto step = [&](const Vars& parameters) {
      assign_each(leaves_of(result.first, slice), {parameters.begin() + controls, parameters.end()});
      const auto returned = f(std::as_const(result.first), std::as_const(slice));
      Vars next = home.vars_of(leaves_of(returned));
      if (controls > 0) next.insert(0, parameters[0]);
      return next;
    };
    const Scan loop{iterations, controls + leaf_count<Carry>, leaf_count<Stack>, false,
                    controls > 0 ? Repeat::counted : Repeat::fixed};
    Vars results = loop(operands, step);
    for (int i = loop.carries; controls > 0 && i < results.size(); ++i)
      results[i] = where(Scan::reached(results[i], operands[0].relocated()), results[i], 0);
    assign_each(leaves_of(result), {results.begin() + controls, results.end()});
    return moved_out(result);
  }

  static Result run(const F& f, const Carry& first, const Stack& xs, const auto&... count) {
    Result result{first, {}};
    for (Index i = 0, end = std::min({iterations, CountCheck<iterations>::now(count)...}); i < end; ++i) {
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
/// be `None`, and `f` may capture tensors. With a `count`, only that many slices are taken, and the other `y` are
/// zeros.
template <class F, class First, class Xs, class... Count>
  requires(sizeof...(Count) <= 1)
constexpr auto scan(const F& f, const First& first, const Xs& xs, const Count&... count) {
  using Carry = detail::Evaluated<First>;
  using Stack = detail::Evaluated<Xs>;
  if constexpr (detail::check_scan<F, Carry, Stack>()) {
    using Scanner = detail::Scanner<F, Carry, Stack>;
    const auto trace = [&] {
      return Scanner::trace(f, first, detail::leaves_of(detail::as_count(count)..., first, xs));
    };
    if (WEFT_TRACING) return detail::with_stack_room(trace);
    return Scanner::run(f, first, xs, detail::as_count(count)...);
  } else {
    return std::pair(Carry{}, None{});  // Spares the caller some further errors.
  }
}

}  // namespace weft
