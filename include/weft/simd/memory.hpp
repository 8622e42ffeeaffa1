// Loads and stores of lanes. A partial access touches no byte beyond its elements.
#pragma once

#include <bit>
#include <cstdint>

#include "weft/simd/convert.hpp"

namespace weft::detail::simd {

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define WEFT_BYTE_MASKS
#endif

#ifdef WEFT_BYTE_MASKS
/// `raw` with the `Bytes` at `Offset`, which is a multiple of that power of two, read by a load of just those.
template <int Offset, int Bytes>
WEFT_INLINE __m512i with_piece(__m512i raw, const void* from) {
  [[maybe_unused]] constexpr __mmask16 mask = ((1U << Bytes / 4) - 1) << Offset / 4;
  [[maybe_unused]] const void* const piece = static_cast<const char*>(from) + Offset;
  if constexpr (Bytes == 32) return _mm512_mask_broadcast_i64x4(raw, 0xF, _mm256_loadu_epi8(piece));
  if constexpr (Bytes == 16) return _mm512_mask_broadcast_i32x4(raw, mask, _mm_loadu_epi8(piece));
  if constexpr (Bytes == 8) return _mm512_mask_broadcastq_epi64(raw, 1U << Offset / 8, _mm_loadu_si64(piece));
  if constexpr (Bytes == 4) return _mm512_mask_broadcastd_epi32(raw, mask, _mm_loadu_si32(piece));
  return raw;
}
#endif

/// The first `Bytes` of a vector, and zeros. Assembling it in memory would stall the load that follows.
template <int Bytes, class Raw>
WEFT_INLINE Raw load_bytes(const void* from) {
  [[maybe_unused]] constexpr int masked = Bytes < sizeof(Raw) ? sizeof(Raw) : 0;
#if defined(WEFT_BYTE_MASKS)
  if constexpr (masked == 64 && Bytes % 4 == 0 && std::popcount(unsigned{Bytes}) <= 2) {
    // Only loads that match the stores of `store_bytes` can take their values before those reach the cache.
    constexpr int head = std::bit_floor(unsigned{Bytes});
    return Raw(with_piece<head, Bytes - head>(with_piece<0, head>(__m512i{}, from), from));
  }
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

/// `load_bytes` for a number of `bytes` that is known only at run time, and at most a vector's.
template <class Raw>
WEFT_INLINE Raw load_some_bytes(const void* from, Index bytes) {
#ifdef WEFT_BYTE_MASKS
  [[maybe_unused]] const std::uint64_t mask = bytes < 64 ? (1ULL << bytes) - 1 : ~0ULL;
  if constexpr (sizeof(Raw) == 64) return Raw(_mm512_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(Raw) == 32) return Raw(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from));
  if constexpr (sizeof(Raw) == 16) return Raw(_mm_maskz_loadu_epi8(static_cast<__mmask16>(mask), from));
#elif defined(EIGEN_VECTORIZE_AVX)
  if constexpr (sizeof(Raw) == 32) {
    const auto mask = lane_numbers<std::int32_t, 8>().raw < static_cast<std::int32_t>(bytes / 4);
    if (bytes % 4 == 0) return Raw(_mm256_maskload_ps(static_cast<const float*>(from), __m256i(mask)));
  }
#endif
  Raw raw = {};
  __builtin_memcpy(&raw, from, static_cast<std::size_t>(bytes));
  return raw;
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

/// Reads `Count` consecutive elements. The other lanes are zero.
template <int N, int Count = N, class T>
WEFT_INLINE Lanes<Compute<T>, N> load(const T* from) {
#ifdef __CUDA_ARCH__
  from = static_cast<const T*>(__builtin_assume_aligned(from, sizeof(T)));  // Otherwise it is copied byte by byte.
#endif
  return from_stored<T>(Lanes<Stored<T>, N>::of(load_bytes<Count * sizeof(T), Vector<Stored<T>, N>>(from)));
}

/// `load` of a `count` that is known only at run time. It may be any number, and counts as 0 or `N` beyond those.
template <int N, class T>
WEFT_INLINE Lanes<Compute<T>, N> load_up_to(const T* from, Index count) {
  if (count >= N) return load<N>(from);
  const Index bytes = (count > 0 ? count : 0) * Index{sizeof(T)};
  return from_stored<T>(Lanes<Stored<T>, N>::of(load_some_bytes<Vector<Stored<T>, N>>(from, bytes)));
}

/// `load`, and then a cast to `T`.
template <class T, int N, int Count = N, class From>
WEFT_INLINE Lanes<Compute<T>, N> load_as(const From* from) {
  return cast_to<T, From>(load<N, Count>(from));
}

/// Writes the first `Count` lanes.
template <int N, int Count = N, class T>
WEFT_INLINE void store(T* to, Lanes<Compute<T>, N> x) {
#ifdef __CUDA_ARCH__
  to = static_cast<T*>(__builtin_assume_aligned(to, sizeof(T)));
#endif
  store_bytes<Count * sizeof(T)>(to, to_stored<T>(x).raw);
}

/// The lanes with which to go across rows of `length`.
template <class T>
constexpr int lanes_across(Index length) {
  return length > 2 ? lanes_for(sizeof(T)) : 1;
}

/// Calls `f` with an `std::integral_constant` of the number of elements in one `vector` of a row of `Length`.
template <int N, Index Length, class F>
WEFT_INLINE void with_count(Index vector, const F& f) {
  if constexpr (Length >= N) {
    if (vector < Length / N) f(std::integral_constant<int, N>{});
  }
  if constexpr (Length % N != 0) {
    if (vector == Length / N) f(std::integral_constant<int, Length % N>{});
  }
}

/// Calls `f<Count>(first)` for each vector of `N` lanes in a row of `Length`, of which only the last may be partial.
/// If this were marked to be inlined, g++ would not carry a caller's `flatten` through it into `f`.
template <int N, Index Length, class F>
void for_each_vector(const F& f) {
  constexpr int tail = Length % N;
  if constexpr (Length >= N) {
    for (Index first = 0; first < Length - tail; first += N) f.template operator()<N>(first);
  }
  if constexpr (tail > 0) f.template operator()<tail>(Length - tail);
}

/// Keeps a vector that is used several times in a register. g++ would rather load it again for each use.
template <class T, int N>
WEFT_HOST_INLINE Lanes<T, N> in_register(Lanes<T, N> x) {
#if defined(__x86_64__) && defined(__OPTIMIZE__)
  if constexpr (N > 1) asm("" : "+v"(x.raw));
#endif
  return x;
}

/// Reads one element into every lane.
template <int N, class T>
WEFT_INLINE Lanes<Compute<T>, N> splat(const T* from) {
  return Lanes<Compute<T>, N>(static_cast<Compute<T>>(*from));
}

}  // namespace weft::detail::simd
