// The instructions that a matrix product is made of. Each lane of an operand holds one word, which is `terms` elements
// that are neighbours along the depth, and the instruction adds the dot product of two words to a sum.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/simd/convert.hpp"
#include "weft/simd/polynomial.hpp"

namespace weft::detail::simd {

/// A multiply-add, whose words are single elements.
template <class T>
struct PlainDot {
  using Element = T;
  using Word = T;  ///< Also the type of a sum.
  using V = Lanes<T, lanes_for(sizeof(T))>;
  static constexpr int terms = 1;
  static constexpr int left_offset = 0;

  WEFT_HOST_INLINE static V add(V sum, V a, V b) { return multiply_add(a, b, sum); }
};

/// Pairs of bfloat16 into floats. Subnormal operands and sums count as zero.
struct Bfloat16Dot {
  using Element = bfloat16;
  using Word = float;
  using V = Lanes<float, lanes_for(4)>;
  static constexpr int terms = 2;
  static constexpr int left_offset = 0;

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BF16__)
  WEFT_HOST_INLINE static V add(V sum, V a, V b) {
    return V::of(_mm512_dpbf16_ps(sum.raw, __m512bh(a.raw), __m512bh(b.raw)));
  }
#elif defined(EIGEN_VECTORIZE_NEON) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  WEFT_HOST_INLINE static V add(V sum, V a, V b) {
    return V::of(vbfdotq_f32(sum.raw, vreinterpretq_bf16_f32(a.raw), vreinterpretq_bf16_f32(b.raw)));
  }
#endif
};

/// Four signed bytes into 32-bit integers. The left bytes of x86 are unsigned, so they get a `left_offset`, and the
/// sums must start from minus what that adds.
struct Int8Dot {
  using Element = std::int8_t;
  using Word = std::int32_t;
  using V = Lanes<std::int32_t, lanes_for(4)>;
  static constexpr int terms = 4;

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512VNNI__)
  static constexpr int left_offset = 128;
  WEFT_HOST_INLINE static V add(V sum, V a, V b) {
    return V::of(_mm512_dpbusd_epi32(__m512i(sum.raw), __m512i(a.raw), __m512i(b.raw)));
  }
#elif defined(EIGEN_VECTORIZE_AVX2) && !defined(EIGEN_VECTORIZE_AVX512) && defined(__AVXVNNI__)
  static constexpr int left_offset = 128;
  WEFT_HOST_INLINE static V add(V sum, V a, V b) {
    return V::of(_mm256_dpbusd_avx_epi32(__m256i(sum.raw), __m256i(a.raw), __m256i(b.raw)));
  }
#elif defined(EIGEN_VECTORIZE_NEON) && defined(__ARM_FEATURE_DOTPROD)
  static constexpr int left_offset = 0;
  WEFT_HOST_INLINE static V add(V sum, V a, V b) {
    return V::of(vdotq_s32(sum.raw, vreinterpretq_s8_s32(a.raw), vreinterpretq_s8_s32(b.raw)));
  }
#endif
};

/// Whether the processor has `Dot`, and it suits a product of the type `T` whose operands are stored as `A` and `B`.
template <class Dot, class T, class A, class B>
concept Serves = requires { &Dot::add; } && std::is_same_v<Compute<T>, typename Dot::Word> &&
                 OneOf<typename Dot::Element, T, A> && OneOf<typename Dot::Element, T, B>;

template <class T, class A, class B>
using DotFor = std::conditional_t<Serves<Bfloat16Dot, T, A, B>, Bfloat16Dot,
                                  std::conditional_t<Serves<Int8Dot, T, A, B>, Int8Dot, PlainDot<Compute<T>>>>;

}  // namespace weft::detail::simd
