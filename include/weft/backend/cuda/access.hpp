// How a GPU thread reads and writes a few consecutive elements: in one wide access wherever the layout allows.
#pragma once

#include "weft/plan/registers.hpp"
#include "weft/runtime/cuda/handles.hpp"
#include "weft/simd/memory.hpp"

#ifdef __CUDA_ARCH__
#define WEFT_UNROLL _Pragma("unroll")
#define WEFT_UNROLL_BY_8 _Pragma("unroll 8")
#else
#define WEFT_UNROLL
#define WEFT_UNROLL_BY_8
#endif

namespace weft::detail::cuda {

/// Every tensor on a GPU is aligned to this.
inline constexpr int widest_access = 16;

using simd::read_one;
using simd::Scalar;

template <class T, int Width>
struct alignas(sizeof(T) * Width) Packet {
  simd::Stored<T> elements[Width];
};

/// Whether `width` positions from a multiple of `width` lie side by side, starting at a multiple of `width`.
constexpr bool is_packed(const Layout& layout, Index width) {
  if (layout.digits == 0 || layout.strides[layout.digits - 1] != 1 || layout.offset % width != 0) return false;
  for (int i = 0; i + 1 < layout.digits; ++i) {
    if (layout.strides[i] % width != 0) return false;
  }
  return layout.digits == 1 || layout.has_runs_of(width);
}

template <class Map, int Width>
struct Reach {
  static constexpr bool packed = Width > 1 && is_packed(Map::layout, Width);
  static constexpr bool uniform = Map::layout.has_runs_of(Width) && Map::layout.stride_within_runs_of(Width) == 0;
};

template <int Width, class T>
WEFT_INLINE void read_packet(const T* from, Scalar<T> (&to)[Width]) {
  const Packet<T, Width> packet = *reinterpret_cast<const Packet<T, Width>*>(from);
  WEFT_UNROLL
  for (int w = 0; w < Width; ++w) to[w] = simd::from_stored<T>(simd::Lanes<simd::Stored<T>, 1>(packet.elements[w]));
}

template <int Width, class T>
WEFT_INLINE void write_packet(T* to, const Scalar<T> (&from)[Width]) {
  Packet<T, Width> packet;
  WEFT_UNROLL
  for (int w = 0; w < Width; ++w) packet.elements[w] = simd::to_stored<T>(from[w]).raw;
  *reinterpret_cast<Packet<T, Width>*>(to) = packet;
}

template <class Map, int Width, class T, class Position>
WEFT_INLINE void read(const T* from, Position first, Scalar<T> (&to)[Width]) {
  if constexpr (Reach<Map, Width>::packed) {
    read_packet(from + Map::address(first), to);
  } else {
    WEFT_UNROLL
    for (int w = 0; w < Width; ++w)
      to[w] = read_one(from + Map::address(Reach<Map, Width>::uniform ? first : first + w));
  }
}

}  // namespace weft::detail::cuda
