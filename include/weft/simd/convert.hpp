// Conversions between the element types of lanes, with the same result on every back end.
#pragma once

#include <cstdint>
#include <limits>

#include "weft/simd/lanes.hpp"

namespace weft::detail::simd {

#ifdef EIGEN_VECTORIZE_AVX2
/// It is one instruction, for which g++ would take five or more.
template <class From>
WEFT_INLINE Lanes<std::int32_t, 8> widen_integers(Lanes<From, 8> x) {
  using Result = Lanes<std::int32_t, 8>;
  if constexpr (sizeof(From) == 2) {
    const auto all = __m128i(x.raw);
    return Result::of(std::is_signed_v<From> ? _mm256_cvtepi16_epi32(all) : _mm256_cvtepu16_epi32(all));
  } else {
    const __m128i all = _mm_loadu_si64(&x.raw);
    return Result::of(std::is_signed_v<From> ? _mm256_cvtepi8_epi32(all) : _mm256_cvtepu8_epi32(all));
  }
}
#endif

#ifdef EIGEN_VECTORIZE_AVX512
template <class From>
WEFT_INLINE Lanes<std::int32_t, 16> widen_integers(Lanes<From, 16> x) {
  using Result = Lanes<std::int32_t, 16>;
  constexpr __mmask16 every = 0xFFFF;
  if constexpr (sizeof(From) == 2) {
    const auto all = __m256i(x.raw);
    return Result::of(std::is_signed_v<From> ? _mm512_maskz_cvtepi16_epi32(every, all)
                                             : _mm512_maskz_cvtepu16_epi32(every, all));
  } else {
    const auto all = __m128i(x.raw);
    return Result::of(std::is_signed_v<From> ? _mm512_maskz_cvtepi8_epi32(every, all)
                                             : _mm512_maskz_cvtepu8_epi32(every, all));
  }
}
#endif

/// Like `static_cast`, but a float beyond an integer's range saturates and NaN becomes 0.
template <class To, class From, int N>
WEFT_INLINE Lanes<To, N> convert(Lanes<From, N> x) {
  using Result = Lanes<To, N>;
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_same_v<From, bool>) {
    return where(x, Result(1), 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To lowest = std::numeric_limits<To>::lowest();
    constexpr To highest = std::numeric_limits<To>::max();
    const auto below = x <= static_cast<From>(lowest);
    const auto above = x >= static_cast<From>(highest);
    const auto safe = where(below | above | (x != x), 0, x);  // NOLINT(misc-redundant-expression)
    return where(below, lowest, where(above, highest, Result::of(convert_vector<Vector<To, N>, N>(safe.raw))));
#ifdef EIGEN_VECTORIZE_AVX2
  } else if constexpr (sizeof(From) < 4 && sizeof(To) == 4 && N >= 8 && N <= lanes_for(4)) {
    return convert<To>(widen_integers(x));
#endif
  } else if constexpr (sizeof(From) < 4 && sizeof(To) > 2 * sizeof(From)) {
    // g++ converts one lane at a time unless each step only doubles or halves the width.
    return convert<To>(convert<Signed<2 * sizeof(From)>>(x));
  } else if constexpr (N > 1 && std::is_integral_v<From> && sizeof(From) > 2 * sizeof(To)) {
    return convert<To>(convert<Signed<sizeof(From) / 2>>(x));
  } else {
    return Result::of(convert_vector<Vector<To, N>, N>(x.raw));
  }
}

/// The nearest bfloat16 in the upper half of each lane, and anything in the lower.
template <int N>
WEFT_INLINE Lanes<std::uint32_t, N> upper_bfloat16(Lanes<float, N> x) {
  const auto bits = reinterpret<std::uint32_t>(x);
  return where(x != x, 0x7FC00000U, bits + 0x7FFF + (bits >> 16 & 1));  // NOLINT(misc-redundant-expression)
}

/// The bits of the nearest half or bfloat16.
template <NarrowFloat T, int N>
WEFT_INLINE Lanes<std::uint16_t, N> narrow(Lanes<float, N> x) {
  using Bits = Lanes<std::uint16_t, N>;
  if constexpr (std::is_same_v<T, bfloat16>) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return Bits(generate<std::uint16_t, N>([&](int lane) {
      std::uint16_t bits = 0;
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x[lane]));
      return bits;
    }));
#else
    return convert<std::uint16_t>(upper_bfloat16(x) >> 16);
#endif
#ifdef EIGEN_VECTORIZE_AVX512
  } else if constexpr (N == 16) {
    return Bits::of(_mm512_maskz_cvtps_ph(0xFFFF, x.raw, _MM_FROUND_TO_NEAREST_INT));
#endif
#if defined(EIGEN_VECTORIZE_AVX) && defined(__F16C__)
  } else if constexpr (N == 8) {
    return Bits::of(_mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT));
#endif
  } else {
    return Bits(
        generate<std::uint16_t, N>([&](int lane) { return Eigen::numext::bit_cast<std::uint16_t>(half(x[lane])); }));
  }
}

template <NarrowFloat T, int N>
WEFT_INLINE Lanes<float, N> widen(Lanes<std::uint16_t, N> bits) {
  if constexpr (std::is_same_v<T, bfloat16>) {
    return reinterpret<float>(convert<std::uint32_t>(bits) << 16);
#ifdef EIGEN_VECTORIZE_AVX512
  } else if constexpr (N == 16) {
    return Lanes<float, N>::of(_mm512_maskz_cvtph_ps(0xFFFF, __m256i(bits.raw)));
#endif
#if defined(EIGEN_VECTORIZE_AVX) && defined(__F16C__)
  } else if constexpr (N == 8) {
    return Lanes<float, N>::of(_mm256_cvtph_ps(__m128i(bits.raw)));
#endif
  } else {
    return generate<float, N>([&](int lane) { return static_cast<float>(Eigen::numext::bit_cast<half>(bits[lane])); });
  }
}

/// Rounds to the precision of `T`. Kernels do so after each operation, so that fusion changes no result.
template <class T, int N>
WEFT_INLINE Lanes<Compute<T>, N> round_to(Lanes<Compute<T>, N> x) {
  if constexpr (std::is_same_v<T, bfloat16> && N > 1) {
    return reinterpret<float>(upper_bfloat16(x) & 0xFFFF0000U);
  } else if constexpr (NarrowFloat<T>) {
    return widen<T>(narrow<T>(x));
  } else {
    return x;
  }
}

/// Elements of the type `From`, cast to the type `To`.
template <class To, class From, int N>
WEFT_INLINE Lanes<Compute<To>, N> cast_to(Lanes<Compute<From>, N> x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else {
    return round_to<To>(convert<Compute<To>>(x));
  }
}

}  // namespace weft::detail::simd
