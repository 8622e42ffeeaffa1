// Math functions on lanes: Weft's for float vectors, Eigen's with special values corrected, or else the C library's.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <limits>

#include "weft/simd/convert.hpp"
#include "weft/simd/exp.hpp"
#include "weft/simd/log.hpp"
#include "weft/simd/pow.hpp"
#include "weft/simd/sigmoids.hpp"

namespace weft::detail::simd {

template <class T>
using PacketTraits = Eigen::internal::packet_traits<T>;

/// Applies `on_packet` to all lanes at once if `Vectorized`, and otherwise `on_scalar` to each.
template <bool Vectorized, class T, int N, class OnPacket, class OnScalar>
WEFT_INLINE Lanes<T, N> evaluate(Lanes<T, N> x, const OnPacket& on_packet, const OnScalar& on_scalar) {
  if constexpr (Vectorized && N > 1 && PacketTraits<T>::size >= N) {
    typename PacketTraits<T>::type packet = {};
    __builtin_memcpy(&packet, &x.raw, sizeof x.raw);
    packet = on_packet(packet);
    __builtin_memcpy(&x.raw, &packet, sizeof x.raw);
    return x;
  } else {
    return generate<T, N>([&](int lane) { return on_scalar(x[lane]); });
  }
}

/// `f` of each lane by itself.
template <class T, int N, class F>
WEFT_INLINE Lanes<T, N> each_lane(Lanes<T, N> x, const F& f) {
  return generate<T, N>([&](int lane) { return f(x[lane]); });
}

template <class T, int N, class F>
WEFT_INLINE Lanes<T, N> each_lane(Lanes<T, N> a, Lanes<T, N> b, const F& f) {
  return generate<T, N>([&](int lane) { return f(a[lane], b[lane]); });
}

/// Correctly rounded. Eigen's own is an approximation on x86 that fails on infinity and subnormals.
template <class T, int N>
WEFT_INLINE Lanes<T, N> sqrt(Lanes<T, N> x) {
  const auto exact = [](auto packet) {
    [[maybe_unused]] constexpr bool single = std::is_same_v<T, float>;
#if defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (single) return _mm512_maskz_sqrt_ps(0xFFFF, packet);
    if constexpr (!single) return _mm512_maskz_sqrt_pd(0xFF, packet);
#elif defined(EIGEN_VECTORIZE_AVX)
    if constexpr (single) return _mm256_sqrt_ps(packet);
    if constexpr (!single) return _mm256_sqrt_pd(packet);
#elif defined(EIGEN_VECTORIZE_SSE2)
    if constexpr (single) return _mm_sqrt_ps(packet);
    if constexpr (!single) return _mm_sqrt_pd(packet);
#else
    return Eigen::internal::psqrt(packet);
#endif
  };
  return evaluate<PacketTraits<T>::HasSqrt>(x, exact, [](T v) { return std::sqrt(v); });
}

/// Below this, `exp` would be subnormal.
template <class T>
inline constexpr T exp_underflow = T(std::is_same_v<T, float> ? -87.33654 : -708.3964185322641);

template <class T, int N>
WEFT_INLINE Lanes<T, N> exp(Lanes<T, N> x) {
  // Eigen 3.4 clamps its argument, so that exp(-inf) would be a small positive number. Results that would be
  // subnormal are zero on every back end; they are never computed, which would be slow as well.
  const auto vanishes = x < T{exp_underflow<T>};
  if constexpr (is_float_vector<T, N>) {
    return where(vanishes, 0, floats::exp(x));
  } else {
    const auto result = evaluate<PacketTraits<T>::HasExp>(
        where(vanishes, 0, x), [](auto p) { return Eigen::internal::pexp(p); }, [](T v) { return std::exp(v); });
    return where(vanishes, 0, result);
  }
}

/// `exp` without its test for overflow. It may lose a NaN.
template <class T, int N>
WEFT_INLINE Lanes<T, N> exp_of_nonpositive(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    return where(x < T{exp_underflow<T>}, 0, floats::exp_in_range(x));
  } else {
    return exp(x);
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> log(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    return floats::log(x);
  } else {
    // Eigen treats a subnormal as the smallest normal number, so those are scaled by 2^64 first.
    const auto subnormal = x < std::numeric_limits<T>::min();
    const auto result = evaluate<PacketTraits<T>::HasLog>(
        where(subnormal, x * 0x1p64, x), [](auto p) { return Eigen::internal::plog(p); },
        [](T v) { return std::log(v); });
    return where(subnormal, result - 44.361419555836500, result);
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> tanh(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    return floats::tanh(x);
  } else {
    return generate<T, N>([&](int lane) { return std::tanh(x[lane]); });
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> log1p(Lanes<T, N> x) {
  // Kahan's correction for the rounding of 1 + x.
  const auto sum = x + 1;
  const auto logarithm = log(sum);
  return where((sum == 1) | (sum == logarithm), x, x * (logarithm / (sum - 1)));
}

/// `log1p` without its tests for special values, for a finite x that is not negative. It keeps a NaN.
template <class T, int N>
WEFT_INLINE Lanes<T, N> log1p_in_range(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    const auto sum = x + 1;
    // The rounding error of the sum contributes error / sum. That matters only for a small x, where 1 / sum is about 1
    // - x.
    return multiply_add(x - (sum - 1), at_least(1 - x, 0), floats::log_in_range(sum));
  } else {
    return log1p(x);
  }
}

/// Here and in `rint`, Eigen loses the sign of a zero where the processor has no instruction that rounds.
template <class T, int N>
WEFT_INLINE Lanes<T, N> floor(Lanes<T, N> x) {
  const auto whole =
      evaluate<true>(x, [](auto p) { return Eigen::internal::pfloor(p); }, [](T v) { return std::floor(v); });
  return with_sign_of(x, abs(whole));
}

/// Ties go to the even neighbour.
template <class T, int N>
WEFT_INLINE Lanes<T, N> rint(Lanes<T, N> x) {
  const auto whole =
      evaluate<true>(x, [](auto p) { return Eigen::internal::print(p); }, [](T v) { return std::rint(v); });
  return with_sign_of(x, abs(whole));
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> sin(Lanes<T, N> x) {
  constexpr bool vectorized = is_float_vector<T, N> && PacketTraits<T>::HasSin;
  return evaluate<vectorized>(x, [](auto p) { return Eigen::internal::psin(p); }, [](T v) { return std::sin(v); });
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> cos(Lanes<T, N> x) {
  constexpr bool vectorized = is_float_vector<T, N> && PacketTraits<T>::HasCos;
  return evaluate<vectorized>(x, [](auto p) { return Eigen::internal::pcos(p); }, [](T v) { return std::cos(v); });
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> expm1(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    return floats::expm1(x);
  } else {
    return generate<T, N>([&](int lane) { return std::expm1(x[lane]); });
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> erf(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    return floats::erf(x);
  } else {
    return generate<T, N>([&](int lane) { return std::erf(x[lane]); });
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> pow(Lanes<T, N> x, std::type_identity_t<Lanes<T, N>> y) {
  if constexpr (is_float_vector<T, N>) {
    return floats::pow(x, y);
  } else {
    return generate<T, N>([&](int lane) { return std::pow(x[lane], y[lane]); });
  }
}

/// Integer division that rounds down. As in NumPy, dividing by zero gives zero.
template <class T, int N>
WEFT_INLINE Lanes<T, N> floor_divide(Lanes<T, N> a, Lanes<T, N> b) {
  const auto negates = Lanes<bool, N>(std::is_signed_v<T>) & (b == static_cast<T>(-1));  // Could overflow.
  const auto divisor = where((b == 0) | negates, 1, b);
  const auto truncated = a / divisor;
  const auto rounded_up = (truncated * divisor != a) & ((a < 0) ^ (divisor < 0));
  return where(b == 0, 0, where(negates, -a, where(rounded_up, truncated - 1, truncated)));
}

/// It has the sign of `b`. As in NumPy, dividing by zero gives zero for integers, and NaN for floats.
template <class T, int N>
WEFT_INLINE Lanes<T, N> floor_remainder(Lanes<T, N> a, Lanes<T, N> b) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto rest = each_lane(a, b, [](T u, T v) { return std::fmod(u, v); });
    return with_sign_of(b, abs(where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)));
  } else {
    return where(b == 0, 0, a - floor_divide(a, b) * b);
  }
}

/// Shifts by `bits`, one at a time in effect: a count that is negative or not below the width shifts everything out.
template <bool Left, class T, int N>
WEFT_INLINE Lanes<T, N> shift(Lanes<T, N> x, Lanes<T, N> bits) {
  using Result = Lanes<T, N>;
  using Wrapping = typename Result::Wrapping;
  const auto in_range = (bits >= 0) & (bits < 8 * sizeof(T));
  const Result count = where(in_range, bits, 0);
  if constexpr (Left) {
    return where(in_range, Result::of(Wrapping(x.raw) << Wrapping(count.raw)), 0);
  } else {
    return where(in_range, Result::of(x.raw >> count.raw), where(x < 0, Result(0) - 1, 0));
  }
}

}  // namespace weft::detail::simd
