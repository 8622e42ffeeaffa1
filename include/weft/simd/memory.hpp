// Loads and stores of lanes. A partial access touches no byte beyond its elements.
#pragma once

#include <bit>
#include <cstdint>

#include "weft/simd/convert.hpp"

namespace weft::detail::simd {

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define WEFT_BYTE_MASKS
#endif

/// The first `Bytes` of a vector, and zeros. Assembling it in memory would stall the load that follows.
template <int Bytes, class Raw>
WEFT_INLINE Raw load_bytes(const void* from) {
  [[maybe_unused]] constexpr int masked = Bytes < sizeof(Raw) ? sizeof(Raw) : 0;
#if defined(WEFT_BYTE_MASKS)
  if constexpr (masked == 64) return Raw(_mm512_maskz_loadu_epi8((1ULL << Bytes) - 1, from));
  if constexpr (masked == 32) return Raw(_mm256_maskz_loadu_epi8((1ULL << Bytes) - 1, from));
  if constexpr (masked == 16) return Raw(_mm_maskz_loadu_epi8((1ULL << Bytes) - 1, from));
#elif defined(EIGEN_VECTORIZE_AVX)
  if constexpr (masked == 32 && Bytes % 4 == 0) {
    const auto mask = lane_numbers<std::int32_t, 8>().raw < Bytes / 4;
    return Raw(_mm256_maskload_ps(static_cast<const float*>(from), __m256i(mask)));
  }
#endif
  Raw raw = {};
  __builtin_memcpy(&raw, from, Bytes);
  return raw;
}

/// A masked store stalls a load of the bytes that it skips, so one or two plain stores are preferred.
template <int Bytes, class Raw>
WEFT_INLINE void store_bytes(void* to, Raw raw) {
#ifdef WEFT_BYTE_MASKS
  constexpr int masked = std::popcount(unsigned{Bytes}) > 2 ? sizeof(Raw) : 0;
  if constexpr (masked == 64) return _mm512_mask_storeu_epi8(to, (1ULL << Bytes) - 1, __m512i(raw));
  if constexpr (masked == 32) return _mm256_mask_storeu_epi8(to, (1ULL << Bytes) - 1, __m256i(raw));
  if constexpr (masked == 16) return _mm_mask_storeu_epi8(to, (1ULL << Bytes) - 1, __m128i(raw));
#endif
  // A copy of any other size than a power of two would go through the stack.
  constexpr unsigned head = std::bit_floor(unsigned{Bytes});
  __builtin_memcpy(to, &raw, head);
  if constexpr (head < Bytes) {
    __builtin_memcpy(static_cast<char*>(to) + head, reinterpret_cast<const char*>(&raw) + head, Bytes - head);
  }
}

#undef WEFT_BYTE_MASKS

/// How `T` lies in memory.
template <class T>
using Stored =
    std::conditional_t<NarrowFloat<T>, std::uint16_t, std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>;

template <class T, int N>
WEFT_INLINE Lanes<Compute<T>, N> from_stored(Lanes<Stored<T>, N> stored) {
  if constexpr (NarrowFloat<T>) {
    return widen<T>(stored);
  } else if constexpr (std::is_same_v<T, bool>) {
    return convert<std::int32_t>(stored) != 0;
  } else {
    return stored;
  }
}

template <class T, int N>
WEFT_INLINE Lanes<Stored<T>, N> to_stored(Lanes<Compute<T>, N> x) {
  if constexpr (NarrowFloat<T>) {
    return narrow<T>(x);
  } else {
    return convert<Stored<T>>(x);
  }
}

/// Reads `Count` consecutive elements. The other lanes are zero.
template <int N, int Count = N, class T>
WEFT_INLINE Lanes<Compute<T>, N> load(const T* from) {
  return from_stored<T>(Lanes<Stored<T>, N>::of(load_bytes<Count * sizeof(T), Vector<Stored<T>, N>>(from)));
}

/// Writes the first `Count` lanes.
template <int N, int Count = N, class T>
WEFT_INLINE void store(T* to, Lanes<Compute<T>, N> x) {
  store_bytes<Count * sizeof(T)>(to, to_stored<T>(x).raw);
}

/// One value, as a thread of a GPU or a serial kernel holds it.
template <class T>
using Scalar = Lanes<Compute<T>, 1>;

template <class T>
WEFT_INLINE Scalar<T> read_one(const T* from) {
  return from_stored<T>(Lanes<Stored<T>, 1>(*reinterpret_cast<const Stored<T>*>(from)));
}

template <class T>
WEFT_INLINE void write_one(T* to, Scalar<T> x) {
  *reinterpret_cast<Stored<T>*>(to) = to_stored<T>(x).raw;
}

/// Reads one element into every lane.
template <int N, class T>
WEFT_INLINE Lanes<Compute<T>, N> splat(const T* from) {
  return Lanes<Compute<T>, N>(static_cast<Compute<T>>(*from));
}

}  // namespace weft::detail::simd
