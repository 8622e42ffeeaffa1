// Picks the CPU kernel for a convolution, and for the gradient of its weights.
#pragma once

#include "weft/backend/cpu/convolution/products.hpp"
#include "weft/backend/cpu/convolution/strip_kernels.hpp"
#include "weft/backend/cpu/convolution/winograd/convolution_kernel.hpp"
#include "weft/backend/cpu/convolution/winograd/weight_kernel.hpp"

namespace weft::detail::cpu {

/// A dot product of 16-bit pairs saves as much as Winograd's method, whose transformed operands would need floats.
template <class G, class... Steps>
inline constexpr bool suits_winograd =
    DotOf<Steps...>::terms == 1 && winograd::Patches<G, typename ProductStep<Steps...>::Type>::pays;

template <>
struct OperationKernel<Convolution> {
  template <int SlotCount, class... Steps, class Words, class Images, class Weights, class Result>
  static constexpr Entry entry(Whole<Convolution, Words, Images, Weights, Result> kernel) {
    using W = decltype(kernel);
    using G = Geometry<SlidingOf<W, Images, Result, Images::shape[4] / Weights::shape[3], W::op.transposed>>;
    if constexpr (suits_winograd<G, Steps...>) {
      return winograd::Kernel<G, SlotCount, Steps...>::entry();
    } else if constexpr (StripKernels<G, SlotCount, Steps...>::fits) {
      return StripKernels<G, SlotCount, Steps...>::convolution();
    } else {
      return ProductKernel<WindowProduct<G, Steps...>, Epilogue<G::outputs, SlotCount, Steps...>>::entry();
    }
  }
};

template <>
struct OperationKernel<WeightGradient> {
  template <int SlotCount, class... Steps, class Words, class Images, class Slopes, class Result>
  static constexpr Entry entry(Whole<WeightGradient, Words, Images, Slopes, Result> kernel) {
    using W = decltype(kernel);
    using G = Geometry<SlidingOf<W, Images, Slopes, W::op.groups>>;
    if constexpr (suits_winograd<G, Steps...>) {
      return winograd::WeightKernel<G, SlotCount, Steps...>::entry();
    } else if constexpr (StripKernels<G, SlotCount, Steps...>::fits) {
      return StripKernels<G, SlotCount, Steps...>::weight_gradient();
    } else {
      return ProductKernel<WeightProduct<G, Steps...>, Epilogue<G::outputs, SlotCount, Steps...>>::entry();
    }
  }
};

}  // namespace weft::detail::cpu
