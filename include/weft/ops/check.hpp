// The run-time check that makes integers safe to use as indices.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/ops/operation.hpp"

namespace weft::detail {

/// What a checked integer means, for the error when it is out of range.
enum class Checked : std::uint8_t {
  index,
  label,
  start,
  count,
  iterations,
  bounds,
  concentration,
  cached,
  new_tokens,
  sampling
};

/// Its result is its operand, in the narrowest integers that serve, and known to be in [0, `bound()`).
struct Check {
  static constexpr std::string_view name = "check";

  Checked meaning = Checked::index;
  Index length = 0;  ///< Of the axis.
  Index span = 1;    ///< Of the slice that starts at each index.

  constexpr Index bound() const { return length - span + 1; }

  constexpr TensorTypes results(const TensorTypes& x) const { return {{counter_type(length), x[0].shape}}; }

  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  static constexpr Traits traits(const TensorTypes& x) { return {.serial_work = x[0].shape.size()}; }

  template <class Result>
  static constexpr Index units() {
    return Result::size();
  }

  /// Where `fail` returns, an offender becomes 0, so that the kernels after it stay within bounds.
  template <class Fail, class Indices, class Result>
  WEFT_INLINE void run_unit(Index i, const Fail& fail, Indices indices, Result checked) const {
    const auto value = static_cast<std::uint64_t>(indices[i]);  // NOLINT(bugprone-signed-char-misuse): it is a number
    const bool valid = value < static_cast<std::uint64_t>(bound());
    if (!valid) fail(i, indices[i]);
    checked[i] = valid ? static_cast<typename Result::value_type>(value) : 0;
  }

  template <class Integer>
  [[noreturn, gnu::cold]] void fail_at(Index position, Integer value) const {
    raise(position, text(+value));
  }

  [[noreturn, gnu::cold]] void raise(Index position, const std::string& value) const {
    if (meaning == Checked::count)
      fail("count ", value, " is out of range for a loop of at most ", length - 1, " iterations: it must be from 0 to ",
           length - 1);
    if (meaning == Checked::iterations)
      fail("a while_loop has run its most iterations, ", length - 1, ", and its test still holds; raise that bound");
    if (meaning == Checked::bounds)
      fail("the bounds of a random draw at position ", position,
           " are in the wrong order, equal, or beyond its element type");
    if (meaning == Checked::concentration)
      fail("a gamma or beta draw needs positive, finite parameters, and the one at position ", position, " is not");
    if (meaning == Checked::cached)
      fail("sequence ", position, " would have ", value, " tokens, and its cache has room for ", length - 1);
    if (meaning == Checked::new_tokens)
      fail("sequence ", position, " is said to have ", value, " new tokens: it must be from 0 to ", length - 1);
    if (meaning == Checked::sampling)
      fail("sampling needs a finite temperature of 0 or more, a top_k of 0 or more, and a top_p above 0 and at most 1");
    if (meaning == Checked::start) {
      fail("start ", value, " is out of range for a slice of ", span, " in an axis of size ", length,
           ": it must be from 0 to ", bound() - 1);
    }
    const bool label = meaning == Checked::label;
    fail(label ? "label " : "index ", value, " at position ", position, " is out of range for ",
         label ? "" : "an axis of size ", length, label ? " classes" : "", ": it must be from 0 to ", length - 1);
  }
};

namespace build {

constexpr Var check(const Var& indices, Index length, Checked meaning, Index span = 1) {
  return result_of(*indices.graph, Check{meaning, length, span}, {indices});
}

/// `x`, which a program cannot use unless `holds` is true everywhere.
constexpr Var provided(const Var& x, const Var& holds, Checked meaning) {
  return x + cast(check(cast(!holds, DType::i32), 1, meaning), x.type());
}

}  // namespace build
}  // namespace weft::detail
