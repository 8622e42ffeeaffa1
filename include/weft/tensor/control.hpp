// `fori_loop`, `while_loop` and `cond`: control flow that a compiled function decides as it runs. All are scans.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/tensor/scan.hpp"

namespace weft {
namespace detail {

using LoopIndex = Tensor<std::int32_t>;

template <class Flag>
constexpr bool check_flag() {
  constexpr bool is_flag = std::is_same_v<Flag, Tensor<bool>>;
  static_assert(is_flag, "weft: the test of a while_loop or a cond is one bool, a Tensor<bool>; use any(x) or all(x)");
  return is_flag;
}

/// `F` takes any `Index` and the carry, and returns the next carry.
template <class F, class Carry, class... Index>
constexpr bool check_loop_body() {
  if constexpr (!check_no_misfit<MisfitIn<Carry>>()) {
    return false;
  } else if constexpr (!check_invocable<F, const Index..., const Carry>()) {
    return false;
  } else {
    return check_carry<Carry, Evaluated<std::invoke_result_t<const F&, const Index&..., const Carry&>>>();
  }
}

template <class OnTrue, class OnFalse>
constexpr bool check_branches() {
  constexpr bool agree = std::is_same_v<OnTrue, OnFalse>;
  static_assert(agree, "weft: the branches of cond must return the same shapes and types");
  static_assert(!agree || !std::is_same_v<OnTrue, None>,
                "weft: the branches of cond must return their results; they cannot update a captured tensor");
  return agree && check_no_misfit<MisfitIn<OnTrue>>();
}

template <Index Most, class F, class Carry>
struct IndexedLoop {
  /// `given` has the leaves of any count, and of the first carry. The index is a carry between the two.
  static constexpr Carry trace(const F& f, const Carry& first, const TracedLeaves& given) {
    const TransformGraph home(given);
    Vars operands = home.vars_of(given);
    const int controls = given.size() - leaf_count<Carry>;
    if (controls > 0) operands[0] = CountCheck<Most>::traced(operands[0]);
    operands.insert(controls, home.get().constant(DType::i32, 0));

    Carry carry = first;
    LoopIndex index;
    const auto step = [&](const Vars& parameters) {
      assign_each(leaves_of(index, carry), {parameters.begin() + controls, parameters.end()});
      const auto returned = f(std::as_const(index), std::as_const(carry));
      Vars next = home.vars_of(leaves_of(returned));
      next.insert(0, parameters[controls].relocated() + 1);
      if (controls > 0) next.insert(0, parameters[0]);
      return next;
    };
    const Scan loop{
        .iterations = Most, .carries = operands.size(), .repeat = controls > 0 ? Repeat::counted : Repeat::fixed};
    const Vars results = loop(operands, step);
    assign_each(leaves_of(carry), {results.begin() + controls + 1, results.end()});
    return moved_out(carry);
  }

  static Carry run(const F& f, Carry carry, const auto&... count) {
    for (Index i = 0, end = std::min({Most, CountCheck<Most>::now(count)...}); i < end; ++i) {
      const LoopIndex index = i;
      carry = Carry(f(index, std::as_const(carry)));
    }
    return carry;
  }

  static constexpr Carry call(const F& f, const Carry& first, const auto&... count) {
    static_cast<void>(sizeof(CountCheck<Most>));
    const auto traced = [&] { return trace(f, first, leaves_of(count..., first)); };
    if (WEFT_TRACING) return with_stack_room(traced);
    return run(f, first, count...);
  }
};

/// `Most` is 0 if there is no bound.
template <Index Most, class Test, class F, class Carry>
struct TestedLoop {
  static constexpr Carry trace(const Test& test, const F& f, const Carry& first) {
    const auto first_flag = test(first);
    const TracedLeaves given = leaves_of(first_flag, first);
    const TransformGraph home(given);
    Vars operands = home.vars_of(given);
    operands[0] = build::cast(operands[0], DType::i32);
    operands.insert(1, home.get().constant(DType::i32, 0));

    Carry carry = first;
    const auto step = [&](const Vars& parameters) {
      assign_each(leaves_of(carry), {parameters.begin() + 2, parameters.end()});
      const auto returned = f(std::as_const(carry));
      assign_each(leaves_of(carry), home.vars_of(leaves_of(returned)));
      const auto flag = test(std::as_const(carry));
      Vars next = home.vars_of(leaves_of(flag, carry));
      const Var done = parameters[1].relocated() + 1;
      next[0] = build::cast(next[0], DType::i32);
      if (Most > 0) next[0] = build::check(done + next[0], Most + 1, Checked::iterations) - done;
      next.insert(1, done);
      return next;
    };
    const Scan loop{.iterations = Most > 0 ? Most : 1,
                    .carries = operands.size(),
                    .repeat = Repeat::tested,
                    .is_unbounded = Most == 0};
    const Vars results = loop(operands, step);
    assign_each(leaves_of(carry), {results.begin() + 2, results.end()});
    return moved_out(carry);
  }

  static Carry run(const Test& test, const F& f, Carry carry) {
    for (Index done = 0; test(std::as_const(carry)); ++done) {
      if (Most > 0 && done == Most) Check{Checked::iterations, Most + 1}.fail_at(0, done);
      carry = Carry(f(std::as_const(carry)));
    }
    return carry;
  }
};

template <Index Most, class Test, class F, class First>
constexpr Evaluated<First> tested_loop(const Test& test, const F& f, const First& first) {
  using Carry = Evaluated<First>;
  if constexpr (!check_loop_body<F, Carry>()) {
    return {};
  } else if constexpr (!check_invocable<Test, const Carry>()) {
    return {};
  } else if constexpr (!check_flag<Evaluated<std::invoke_result_t<const Test&, const Carry&>>>()) {
    return {};
  } else {
    using Tested = TestedLoop<Most, Test, F, Carry>;
    const auto traced = [&] { return Tested::trace(test, f, first); };
    if (WEFT_TRACING) return with_stack_room(traced);
    return Tested::run(test, f, first);
  }
}

/// Each branch is a loop that runs once or never, and whose carry is the result.
template <class Result, class Flag, class F, class G, class... Operands>
constexpr Result trace_cond(const Flag& flag, const F& on_true, const G& on_false, const Operands&... operands) {
  const TransformGraph home(leaves_of(flag, operands...));
  Result result{};
  const TracedLeaves leaves = leaves_of(result);
  Vars carries{{}};
  for (const TracedLeaf& leaf : leaves) carries.push(build::full(home.get(), leaf.type, *leaf.shape, 0));

  const Scan loop{.carries = carries.size(), .repeat = Repeat::counted, .is_branch = true};
  const auto branch = [&](bool wanted, const auto& f) {
    carries[0] = build::cast(Internals::var(flag, home.get()) == wanted, DType::i32);
    const auto step = [&](const Vars& parameters) {
      const auto returned = f(operands...);
      Vars next = home.vars_of(leaves_of(returned));
      next.insert(0, parameters[0]);
      return next;
    };
    carries = loop(carries, step);
  };
  branch(true, on_true);
  branch(false, on_false);
  assign_each(leaves, {carries.begin() + 1, carries.end()});
  return moved_out(result);
}

}  // namespace detail

/// Runs `carry = f(i, carry)` for `i` from 0 to `Count - 1`, starting with `first`. `i` is a `Tensor<std::int32_t>`,
/// the carry is a tree, and `f` may capture tensors.
template <Index Count, class F, class First>
constexpr detail::Evaluated<First> fori_loop(const F& f, const First& first) {
  using Carry = detail::Evaluated<First>;
  if constexpr (detail::check_loop_body<F, Carry, detail::LoopIndex>()) {
    return detail::IndexedLoop<Count, F, Carry>::call(f, first);
  } else {
    return {};
  }
}

/// The same for `count` iterations, which is an integer or an integer tensor of rank 0. It throws unless that is from 0
/// to `Most`.
template <Index Most, class Count, class F, class First>
constexpr detail::Evaluated<First> fori_loop(const Count& count, const F& f, const First& first) {
  using Carry = detail::Evaluated<First>;
  if constexpr (detail::check_loop_body<F, Carry, detail::LoopIndex>()) {
    return detail::IndexedLoop<Most, F, Carry>::call(f, first, detail::as_count(count));
  } else {
    return {};
  }
}

/// Runs `carry = f(carry)` for as long as `test(carry)` gives true, starting with `first`. It has `jvp`, but no `grad`.
template <class Test, class F, class First>
constexpr detail::Evaluated<First> while_loop(const Test& test, const F& f, const First& first) {
  return detail::tested_loop<0>(test, f, first);
}

/// The same with a gradient. It throws if the test still holds after `Most` iterations.
template <Index Most, class Test, class F, class First>
constexpr detail::Evaluated<First> while_loop(const Test& test, const F& f, const First& first) {
  static_cast<void>(sizeof(detail::CountCheck<Most>));
  return detail::tested_loop<Most>(test, f, first);
}

/// `on_true(operands...)` if `flag`, a `Tensor<bool>`, holds, and otherwise `on_false(operands...)`. Only that one
/// runs. Both return trees of the same type, and may capture tensors.
template <Expression Flag, class F, class G, class... Operands>
constexpr auto cond(const Flag& flag, const F& on_true, const G& on_false, const Operands&... operands) {
  using detail::Evaluated;
  if constexpr (detail::check_invocable<F, const Evaluated<Operands>...>() &&
                detail::check_invocable<G, const Evaluated<Operands>...>()) {
    using Result = Evaluated<std::invoke_result_t<const F&, const Evaluated<Operands>&...>>;
    using Other = Evaluated<std::invoke_result_t<const G&, const Evaluated<Operands>&...>>;
    if constexpr (detail::check_flag<typename Flag::Evaluated>() && detail::check_branches<Result, Other>()) {
      const auto traced = [&] {
        return detail::trace_cond<Result>(flag, on_true, on_false, detail::tree_of<const Operands&>(operands)...);
      };
      if (WEFT_TRACING) return detail::with_stack_room(traced);
      if (flag) return Result(on_true(detail::tree_of<const Operands&>(operands)...));
      return Result(on_false(detail::tree_of<const Operands&>(operands)...));
    } else {
      return Result{};
    }
  }
}

}  // namespace weft
