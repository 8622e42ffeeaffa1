// Maps element types and reductions to NCCL's, in such a way that the results equal those of `Threads`.
#pragma once

#include <nccl.h>

#include <bit>
#include <limits>

#include "weft/comm/collective.hpp"
#include "weft/comm/nccl/kernels.hpp"
#include "weft/simd/lanes.hpp"

namespace weft::detail::nccl {

/// NCCL's float min and max drop NaNs. So floats are reduced as integers that sort in the same order, with NaN mapped
/// to the extreme that wins: the largest integer for max, and the smallest for min.
template <class Float>
struct OrderedBits {
  using Bits = simd::Signed<sizeof(Float)>;
  static constexpr Bits magnitude = std::numeric_limits<Bits>::max();
  static constexpr Bits infinite = std::bit_cast<Bits>(std::numeric_limits<Float>::infinity());

  /// Converts between a float's bits and the ordered integer, in either direction. Both extreme integers become NaNs.
  struct Flip {
    WEFT_INLINE Bits operator()(Bits bits) const { return bits < 0 ? bits ^ magnitude : bits; }
  };

  template <Bits Winner>
  struct Encode {
    WEFT_INLINE Bits operator()(Bits bits) const { return (bits & magnitude) > infinite ? Winner : Flip{}(bits); }
  };

  static void load_kernels() {
    load_transform<Encode<magnitude>, Bits>();
    load_transform<Encode<~magnitude>, Bits>();
    load_transform<Flip, Bits>();
  }

  static void encode(const Segment& segment, Reduction reduction, cudaStream_t stream) {
    const auto* from = static_cast<const Bits*>(segment.input);
    auto* to = static_cast<Bits*>(segment.output);
    if (reduction == Reduction::max) return transform<Encode<magnitude>>(from, to, segment.count, stream);
    transform<Encode<~magnitude>>(from, to, segment.count, stream);
  }

  static void decode(const Segment& segment, cudaStream_t stream) {
    auto* bits = static_cast<Bits*>(segment.output);
    transform<Flip>(bits, bits, segment.count, stream);
  }
};

constexpr bool travels_as_bits(DType type, Reduction reduction) {
  return is_float(type) && (reduction == Reduction::min || reduction == Reduction::max);
}

/// The type in which NCCL reduces elements that are their own `reduction_type`.
constexpr DType reduced_as(DType type, Reduction reduction) {
  if (!travels_as_bits(type, reduction)) return type;
  return type == DType::f32 ? DType::i32 : DType::i64;
}

/// Writes the input to the output as ordered integers, if the segment `travels_as_bits`.
inline void encode_order(const Segment& segment, Reduction reduction, cudaStream_t stream) {
  if (!travels_as_bits(segment.type, reduction)) return;
  if (segment.type == DType::f32) return OrderedBits<float>::encode(segment, reduction, stream);
  OrderedBits<double>::encode(segment, reduction, stream);
}

/// Turns the output back into floats, if the segment `travels_as_bits`.
inline void decode_order(const Segment& segment, Reduction reduction, cudaStream_t stream) {
  if (!travels_as_bits(segment.type, reduction)) return;
  if (segment.type == DType::f32) return OrderedBits<float>::decode(segment, stream);
  OrderedBits<double>::decode(segment, stream);
}

constexpr ncclDataType_t nccl_type(DType type, Reduction reduction) {
  constexpr ncclDataType_t types[] = {ncclUint8,    ncclInt8,    ncclUint8,  ncclInt32,  ncclInt32,
                                      ncclInt32,    ncclUint32,  ncclInt64,  ncclUint64, ncclFloat16,
                                      ncclBfloat16, ncclFloat32, ncclFloat64};
  return types[static_cast<int>(reduced_as(type, reduction))];
}

constexpr ncclRedOp_t nccl_operation(DType type, Reduction reduction) {
  // A sum of bools must stay 0 or 1.
  if (type == DType::boolean && reduction == Reduction::sum) return ncclMax;
  constexpr ncclRedOp_t operations[] = {ncclSum, ncclProd, ncclMin, ncclMax};
  return operations[static_cast<int>(reduction)];
}

}  // namespace weft::detail::nccl
