// What one attention layer keeps of the tokens that it has seen, and where new ones go.
#pragma once

#include <cstdint>

#include "weft/nn/masks.hpp"
#include "weft/tensor/indexing.hpp"

namespace weft {
namespace detail {

/// Integers that are checked to be from 0 to `Most`.
template <Index Most, Checked Meaning>
struct AtMostRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    return build::cast(build::check(x, Most + 1, Meaning), DType::i32);
  }
};

template <Index Most, Checked Meaning, class X>
constexpr auto checked_count(const X& x) {
  return make_expression<AtMostRule<Most, Meaning>, std::int32_t, X::shape>(x);
}

}  // namespace detail

namespace nn {

/// Where [Batch, Length] new tokens go in sequences that have room for `Capacity`.
template <Index Batch, Index Length, Index Capacity>
struct NewTokens {
  static_assert(Length <= Capacity, "weft: a cache cannot take more tokens at once than its capacity");

  Tensor<std::int32_t, Batch> lengths;            ///< Of the sequences, with these tokens.
  Tensor<std::int32_t, Batch, Length> positions;  ///< Padding gets positions too, which no real token has.
  Tensor<bool, Batch, Length> real;

  /// Each sequence has its first `counts` tokens after the `before` that it holds, and then padding. It throws if they
  /// do not fit.
  static constexpr NewTokens after(const Tensor<std::int32_t, Batch>& before,
                                   const Tensor<std::int32_t, Batch>& counts) {
    using detail::Checked, detail::checked_count;
    const Tensor start = checked_count<Capacity, Checked::cached>(before);
    const Tensor count = checked_count<Length, Checked::new_tokens>(counts);
    const Tensor end = checked_count<Capacity, Checked::cached>(start + count);
    const Tensor wanted = expand_dims<1>(start) + iota<std::int32_t, Length>();
    return {end, wanted % Capacity, wanted < expand_dims<1>(end)};
  }

  /// Lets each real token see itself and those before it. Padding sees nothing, and so costs no time.
  constexpr auto mask() const {
    return iota<std::int32_t, Capacity>() <= reshape<Batch, 1, Length, 1>(where(real, positions, -1));
  }
};

template <Index Batch, Index Capacity, Index Width, FloatElement T = float>
struct KeyValues {
  Tensor<T, Batch, Capacity, Width> keys;
  Tensor<T, Batch, Capacity, Width> values;

  /// Stores the keys and values [Batch, Length, Width] of the real tokens. A compiled function writes only those rows.
  template <Index Length>
  constexpr void store(const auto& new_keys, const auto& new_values, const NewTokens<Batch, Length, Capacity>& tokens) {
    const Tensor places = iota<std::int32_t, Batch, 1>() * Capacity + tokens.positions;
    const auto write = [&](Tensor<T, Batch, Capacity, Width>& held, const auto& given) {
      const Tensor rows = reshape<-1, Width>(held);
      const Tensor written = where(expand_dims<2>(tokens.real), given, take(rows, places));
      held = reshape<Batch, Capacity, Width>(scatter_set(rows, places, written));
    };
    write(keys, new_keys);
    write(values, new_values);
  }
};

}  // namespace nn
}  // namespace weft
