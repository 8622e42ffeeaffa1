// The steps from which math functions on lanes are built: fused multiply-adds, polynomials, clamps and signs.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <type_traits>

#include "weft/simd/lanes.hpp"

namespace weft::detail::simd {

/// Whether these are the lanes that have math functions of their own. The others use Eigen's or the C library's.
template <class T, int N>
inline constexpr bool is_float_vector = std::is_same_v<T, float> && N > 1;

template <class T, int N>
using Packet = typename Eigen::internal::find_best_packet<T, N>::type;

/// Whether one of Eigen's packets holds exactly these lanes.
template <class T, int N>
constexpr bool fills_packet() {
  if constexpr (std::is_floating_point_v<T> && N > 1) {
    return sizeof(Packet<T, N>) == sizeof(T) * N;
  } else {
    return false;
  }
}

/// a * b + c, rounded once where the processor can. Clang does not fuse across the operators of `Lanes`.
template <class T, int N>
WEFT_INLINE Lanes<T, N> multiply_add(Lanes<T, N> a, std::type_identity_t<Lanes<T, N>> b,
                                     std::type_identity_t<Lanes<T, N>> c) {
  if constexpr (fills_packet<T, N>()) {
    using P = Packet<T, N>;
    return Lanes<T, N>::of(Eigen::internal::pmadd(P(a.raw), P(b.raw), P(c.raw)));
  } else {
    return a * b + c;
  }
}

/// first + x * (second + x * (...)).
template <class T, int N, class... Higher>
WEFT_INLINE Lanes<T, N> polynomial(Lanes<T, N> x, T first, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return first;
  } else {
    return multiply_add(polynomial(x, higher...), x, first);
  }
}

/// Keeps NaN. Unlike `minimum` and `maximum`, it costs one instruction for each bound.
template <class T, int N>
WEFT_INLINE Lanes<T, N> clamp(Lanes<T, N> x, T low, T high) {
  if constexpr (fills_packet<T, N>()) {
    using Eigen::internal::pset1;
    using P = Packet<T, N>;
    return Lanes<T, N>::of(Eigen::internal::pmax(Eigen::internal::pmin(P(x.raw), pset1<P>(high)), pset1<P>(low)));
  } else {
    return where(x < low, low, where(x > high, high, x));
  }
}

/// The smaller of the two, and `high` if `x` is NaN.
template <class T, int N>
WEFT_INLINE Lanes<T, N> at_most(Lanes<T, N> x, std::type_identity_t<Lanes<T, N>> high) {
#ifdef EIGEN_VECTORIZE_SSE2
  // On x86 this is one instruction, which gives its first argument if either is NaN.
  if constexpr (fills_packet<T, N>())
    return Lanes<T, N>::of(Eigen::internal::pmin(Packet<T, N>(high.raw), Packet<T, N>(x.raw)));
#endif
  return where(x < high, x, high);
}

/// The larger of the two, and `low` if `x` is NaN.
template <class T, int N>
WEFT_INLINE Lanes<T, N> at_least(Lanes<T, N> x, std::type_identity_t<Lanes<T, N>> low) {
#ifdef EIGEN_VECTORIZE_SSE2
  if constexpr (fills_packet<T, N>())
    return Lanes<T, N>::of(Eigen::internal::pmax(Packet<T, N>(low.raw), Packet<T, N>(x.raw)));
#endif
  return where(x > low, x, low);
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> abs(Lanes<T, N> x) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = Signed<sizeof(T)>;
    return reinterpret<T>(reinterpret<Bits>(x) & std::numeric_limits<Bits>::max());
  } else {
    return where(x < 0, -x, x);
  }
}

/// `magnitude`, which must not be negative, with the sign of `x`.
template <class T, int N>
WEFT_INLINE Lanes<T, N> with_sign_of(Lanes<T, N> x, Lanes<T, N> magnitude) {
  using Bits = Signed<sizeof(T)>;
  return reinterpret<T>(reinterpret<Bits>(magnitude) | (reinterpret<Bits>(x) & std::numeric_limits<Bits>::min()));
}

}  // namespace weft::detail::simd
