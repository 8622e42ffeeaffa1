// Loads and stores of lanes. A partial access touches no byte beyond its elements.
#pragma once

#include <cstdint>

#include "weft/core/lane_convert.hpp"

namespace weft::detail::simd {

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__) && defined(__AVX512VL__)
template <int Bytes, class Raw>
inline constexpr bool has_masked_access = sizeof(Raw) >= 16;

template <int Bytes, class Raw>
WEFT_INLINE Raw masked_load(const void* from) {
  constexpr auto mask = (std::uint64_t{1} << Bytes) - 1;
  if constexpr (sizeof(Raw) == 64) {
    return Raw(_mm512_maskz_loadu_epi8(mask, from));
  } else if constexpr (sizeof(Raw) == 32) {
    return Raw(_mm256_maskz_loadu_epi8(mask, from));
  } else {
    return Raw(_mm_maskz_loadu_epi8(mask, from));
  }
}

template <int Bytes, class Raw>
WEFT_INLINE void masked_store(void* to, Raw raw) {
  constexpr auto mask = (std::uint64_t{1} << Bytes) - 1;
  if constexpr (sizeof(Raw) == 64) {
    _mm512_mask_storeu_epi8(to, mask, __m512i(raw));
  } else if constexpr (sizeof(Raw) == 32) {
    _mm256_mask_storeu_epi8(to, mask, __m256i(raw));
  } else {
    _mm_mask_storeu_epi8(to, mask, __m128i(raw));
  }
}
#else
template <int Bytes, class Raw>
inline constexpr bool has_masked_access = false;

template <int Bytes, class Raw>
Raw masked_load(const void* from);

template <int Bytes, class Raw>
void masked_store(void* to, Raw raw);
#endif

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
  using Raw = Vector<Stored<T>, N>;
  Raw raw = {};
  if constexpr (Count < N && has_masked_access<Count * sizeof(T), Raw>) {
    raw = masked_load<Count * sizeof(T), Raw>(from);
#ifdef EIGEN_VECTORIZE_AVX
  } else if constexpr (Count < N && sizeof(Raw) == 32 && sizeof(T) >= 4) {
    // Assembling the vector in memory would stall the load that follows.
    const auto mask = lane_numbers<std::int32_t, 8>().raw < static_cast<int>(Count * sizeof(T) / 4);
    raw = Raw(_mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(mask)));
#endif
  } else {
    __builtin_memcpy(&raw, static_cast<const void*>(from), Count * sizeof(T));
  }
  return from_stored<T>(Lanes<Stored<T>, N>::of(raw));
}

/// Writes the first `Count` lanes.
template <int N, int Count = N, class T>
WEFT_INLINE void store(T* to, Lanes<Compute<T>, N> x) {
  const auto raw = to_stored<T>(x).raw;
  if constexpr (Count < N && has_masked_access<Count * sizeof(T), Vector<Stored<T>, N>>) {
    masked_store<Count * sizeof(T)>(to, raw);
  } else {
    __builtin_memcpy(static_cast<void*>(to), &raw, Count * sizeof(T));
  }
}

/// Reads one element into every lane.
template <int N, class T>
WEFT_INLINE Lanes<Compute<T>, N> splat(const T* from) {
  return Lanes<Compute<T>, N>(static_cast<Compute<T>>(*from));
}

}  // namespace weft::detail::simd
