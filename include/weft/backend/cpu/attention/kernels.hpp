// Picks the CPU kernel for attention, and for its gradient.
#pragma once

#include "weft/backend/cpu/attention/backward.hpp"
#include "weft/backend/cpu/attention/few_queries.hpp"
#include "weft/backend/cpu/attention/forward.hpp"

namespace weft::detail::cpu {

template <>
struct OperationKernel<Attention> {
  template <class Words, class... Slots>
  static constexpr Entry entry(Whole<Attention, Words, Slots...> kernel) {
    using O = attention::Operands<decltype(kernel), Slots...>;
    return std::conditional_t<O::sizes.has_few_queries(), attention::FewQueries<O>, attention::Forward<O>>::entry();
  }
};

template <>
struct OperationKernel<AttentionGradient> {
  template <class Words, class... Slots>
  static constexpr Entry entry(Whole<AttentionGradient, Words, Slots...> kernel) {
    using W = decltype(kernel);
    return attention::Backward<attention::Operands<W, Slots...>, W::op.gives_bias>::entry();
  }
};

}  // namespace weft::detail::cpu
