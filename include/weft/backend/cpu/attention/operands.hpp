// The operands of attention as its CPU kernels read them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "weft/backend/cpu/entry.hpp"
#include "weft/ops/attention/attention.hpp"
#include "weft/plan/kernel_type.hpp"

namespace weft::detail::cpu::attention {

/// One head of the queries of one example.
struct Head {
  Index example;
  Index number;
};

/// The keys that a query sees by its position, from `begin` to before `end`.
struct KeyRange {
  Index begin;
  Index end;
};

/// `W` is the `Whole` of an attention or of its gradient, with these `Slots`.
template <class W, class... Slots>
class Operands {
  template <int Number>
  using Slot = typename Nth<Number, Slots...>::Type;

 public:
  static constexpr int slots = sizeof...(Slots);
  static constexpr Scoring scoring = W::op.scoring;
  static constexpr AttentionSizes sizes{Slot<0>::shape, Slot<2>::shape};
  using Stored = typename Slot<0>::value_type;
  using T = Compute<Stored>;
  static constexpr int lanes = simd::lanes_for(sizeof(T));
  using V = simd::Lanes<T, lanes>;
  using Positions = simd::Lanes<std::int32_t, lanes>;
  /// Values are summed in this unit, so that a sum cannot overflow before it is divided by the total of the weights.
  static constexpr T headroom = static_cast<T>(std::bit_ceil(static_cast<std::size_t>(sizes.keys)));

  explicit Operands(void* const* addresses) : addresses_(addresses) {}

  /// The row of one token in a slot of shape [batch, tokens, heads, width], which has the heads of the queries or of
  /// the keys. Those of the next token are `pitch` further.
  template <int Number>
  auto* row(Head head, Index token) const {
    constexpr Shape shape = Slot<Number>::shape;
    return address<Number>() +
           ((head.example * shape[1] + token) * shape[2] + head.number / (sizes.heads / shape[2])) * shape[3];
  }
  template <int Number>
  static constexpr Index pitch = Slot<Number>::shape.size(2, 4);

  /// An element of a slot that broadcasts to the scores, in which a step along an axis is its `stride`.
  template <int Number>
  auto* score(Head head, Index query, Index key) const {
    return address<Number>() + head.example * stride<Number, 0> + head.number * stride<Number, 1> +
           query * stride<Number, 2> + key * stride<Number, 3>;
  }
  template <int Number, int Axis>
  static constexpr Index stride = Slot<Number>::shape[Axis] == 1 ? 0 : Slot<Number>::shape.size(Axis + 1, 4);

  /// The top scores of a head. Their shares follow them.
  template <int Number>
  auto* statistics(Head head) const {
    return address<Number>() + (head.example * sizes.heads + head.number) * 2 * sizes.queries;
  }

  KeyRange range_of([[maybe_unused]] Head head, [[maybe_unused]] Index query) const {
    KeyRange range{0, sizes.keys};
    if constexpr (scoring.is_causal) range.end = std::min(range.end, query + scoring.offset + 1);
    if constexpr (scoring.has(Extra::begin))
      range.begin = std::max<Index>(0, *score<scoring.position(Extra::begin)>(head, query, 0));
    if constexpr (scoring.has(Extra::end))
      range.end = std::min<Index>(range.end, *score<scoring.position(Extra::end)>(head, query, 0));
    return range;
  }

  /// `x` after dropout, for the weight of `query` for `key` and those that follow at each `step`. It draws as
  /// `Scoring::dropped` does.
  WEFT_HOST_INLINE V dropped(V x, [[maybe_unused]] Head head, [[maybe_unused]] Index query, [[maybe_unused]] Index key,
                             [[maybe_unused]] Index step) const {
    if constexpr (scoring.has(Extra::seeds)) {
      using Words = simd::Lanes<std::uint32_t, lanes>;
      constexpr int seeds = scoring.position(Extra::seeds);
      constexpr Index period = sizes.batch / Slot<seeds>::size();
      const std::uint64_t seed = address<seeds>()[head.example / period];
      const Index first =
          ((head.example % period * sizes.heads + head.number) * sizes.queries + query) * sizes.keys + key;
      const Words bits =
          RandomBitsOp::value<Words>(seed, seed >> 32, simd::lane_numbers<std::uint32_t, lanes>() * step + first);
      const auto draws = simd::convert<float>(simd::convert<std::int32_t>(bits & 0xFFFFFF)) * 0x1p-24f;
      return where(draws < scoring.dropout, 0, x * scoring.survivors_scale());
    } else {
      return x;
    }
  }

  template <class Scratch>
  Scratch& scratch() const {
    return *static_cast<Scratch*>(addresses_[slots + own_scratch]);
  }

 private:
  template <int Number>
  auto* address() const {
    return static_cast<typename Slot<Number>::Element*>(addresses_[Number]);
  }

  void* const* addresses_;
};

}  // namespace weft::detail::cpu::attention
