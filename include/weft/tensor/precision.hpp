// `mixed_precision`: a function whose matrix products are computed in half or bfloat16.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F, DType Type>
class InPrecision : private F {
 public:
  constexpr InPrecision() = default;
  constexpr explicit InPrecision(const F& f) : F(f) {}

  template <class... Args>
  constexpr auto operator()(Args&&... args) const {
    require_tracing(*this);
    const Scoped<DType> scope(graph_of(args...).product_type, Type);
    return static_cast<const F&>(*this)(std::forward<Args>(args)...);
  }
};

}  // namespace detail

/// `f`, with the operands and results of its float products rounded to `T`, and so those of their gradients. Weights,
/// reductions, collectives and all other arithmetic stay float. Inside it, `mixed_precision<float>` exempts a part.
template <class T, class F>
constexpr auto mixed_precision(const F& f) {
  static_assert(detail::OneOf<T, half, bfloat16, float>, "weft: mixed_precision computes in half, bfloat16 or float");
  if constexpr (detail::check_lambda<F>()) return detail::InPrecision<F, dtype_of<T>>(f);
}

}  // namespace weft
