// Transposes a square of vectors in registers.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "weft/simd/lanes.hpp"

namespace weft::detail::simd {

/// The vectors must fill their registers.
template <class T, int N>
WEFT_HOST_INLINE void transpose([[maybe_unused]] Lanes<T, N> (&rows)[N]) {
  if constexpr (N > 1) {
    using Packet = typename Eigen::internal::packet_traits<std::conditional_t<sizeof(T) == 4, float, double>>::type;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"  // A packet type has them, and Eigen's own code does the same.
    Eigen::internal::PacketBlock<Packet, N> block;
#pragma GCC diagnostic pop
    WEFT_HOST_UNROLL
    for (int i = 0; i < N; ++i) block.packet[i] = Packet(rows[i].raw);
    Eigen::internal::ptranspose(block);
    WEFT_HOST_UNROLL
    for (int i = 0; i < N; ++i) rows[i] = Lanes<T, N>::of(block.packet[i]);
  }
}

}  // namespace weft::detail::simd
